// What the colours mean, and how the cells are drawn.
import { Checkbox, Field, Select } from "./controls.js";
import { editsOf, formatCount, formatNumber, NO_COLOR, paletteOf } from "./palette.js";
import { html } from "./vendor.js";

const MAX_LISTED = 200;
const SMOOTHINGS = [[null, "Usual"], [0, "None"], ...[1, 2, 3, 5].map((rounds) => [rounds, rounds])];

export function Legend({ store }) {
  const { color_by, column, gene } = store.state;
  const colors = store.colors.value;
  const options = [[null, "Nothing"], ...store.cells.value.columns.map((name) => [name, name])];
  if (color_by !== "column") options.push([undefined, color_by === "map" ? "Relevance map" : gene]);
  return html`<aside class="legend">
    <${Select}
      label="Colour by"
      value=${color_by === "column" ? column : undefined}
      options=${options}
      onChange=${(name) => store.change({ color_by: "column", column: name })}
    />
    <div class="key">
      ${color_by === "map" && colors && html`<p class="note">${colors.title}</p>`}
      ${colors?.range && html`<${Ramp} colors=${colors} />`}
      ${colors && html`<${Classes} store=${store} colors=${colors} />`}
      ${color_by === "gene" && html`<${Arrows} store=${store} />`}
    </div>
    <${Appearance} store=${store} />
  </aside>`;
}

function Classes({ store, colors }) {
  const edited = store.state.edited_colors;
  const [names, palette] = [colors.names ?? [], paletteOf(colors, edited)];
  const edit = (name, color) =>
    store.change({ edited_colors: { ...edited, [colors.title]: { ...editsOf(colors, edited), [name]: color } } });
  const entry = (name, i) =>
    html`<label title="${name}: click to change its colour">
      <input type="color" value=${palette[i]} onChange=${(event) => edit(name, event.target.value)} />
      <span>${name}</span>
    </label>`;
  const unlisted = names.length - MAX_LISTED;
  return html`<div class="classes">
    ${names.slice(0, MAX_LISTED).map(entry)}
    ${unlisted > 0 && html`<p class="note">and ${formatCount(unlisted)} more</p>`}
    ${colors.missing && html`<p class="missing"><i style=${{ background: NO_COLOR }} />${colors.missing}</p>`}
  </div>`;
}

const Ramp = ({ colors }) =>
  html`<div class="ramp">
    <div style=${{ background: `linear-gradient(to right, ${colors.palette})` }} />
    ${colors.range.map((end) => html`<span>${formatNumber(end)}</span>`)}
  </div>`;

function Arrows({ store }) {
  const arrows = store.arrows.value;
  const meaning = arrows?.tails.length ? "Arrows point to where the gene rises." : "No slope stands out from noise here.";
  return html`<${Checkbox}
      label="Show arrows"
      title="The gene's derivative: arrows point to where its expression rises"
      checked=${store.state.arrows}
      onChange=${(on) => store.change({ arrows: on, wants_relevance: true })}
    />
    ${arrows && html`<p class="note">${meaning}</p>`}`;
}

function Appearance({ store }) {
  const slider = (label, name, min, max, step) =>
    html`<${Field} label=${label}>
      <input
        type="range"
        ...${{ min, max, step }}
        value=${store.state[name]}
        onInput=${(event) => store.set({ [name]: event.target.valueAsNumber })}
      />
    <//>`;
  return html`<details>
    <summary>Appearance</summary>
    <div>
      ${slider("Point size", "point_size", 1, 16, 0.5)} ${slider("Opacity", "opacity", 0.05, 1, 0.05)}
      ${slider("Line width", "line_width", 0.5, 8, 0.5)}
      <${Checkbox} label="Outline path cells" checked=${store.state.outline} onChange=${(outline) => store.set({ outline })} />
      ${
        store.state.color_by === "map" &&
        html`<${Select}
          label="Map smoothing"
          title="Rounds in which each cell takes the gene that most of its neighbours have"
          value=${store.state.smoothing}
          options=${SMOOTHINGS}
          onChange=${(smoothing) => store.change({ smoothing })}
        />`
      }
    </div>
  </details>`;
}
