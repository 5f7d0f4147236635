// What the colours mean, and how the cells are drawn.
import { Checkbox, Field, Select } from "./controls.js";
import { editsOf, formatCount, formatNumber, NO_COLOR, paletteOf } from "./palette.js";
import { isEqual } from "./state.js";
import { html } from "./vendor.js";

const MAX_LISTED = 200;
const COMPUTE = { wants_relevance: true };
const SMOOTHINGS = [[null, "Usual"], [0, "None"], ...[1, 2, 3, 5].map((rounds) => [rounds, rounds])];

export function Legend({ store }) {
  const { color_by, column, gene, module } = store.state;
  const colors = store.colors.value;
  const { columns, islands_column } = store.cells.value;
  const others = columns.filter((name) => name !== islands_column);
  const options = [[null, "Nothing"], [islands_column, "Islands"], ...others.map((name) => [name, name])];
  const choose = (name) => store.change({ color_by: "column", column: name, ...(name === islands_column && COMPUTE) });
  if (color_by !== "column") options.push([undefined, { map: "Relevance map", module: `Module ${module}`, gene }[color_by]]);
  return html`<aside class="legend">
    <${Select}
      label="Colour by"
      value=${color_by === "column" ? column : undefined}
      options=${options}
      onChange=${choose}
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
  const { color_by, column, group, edited_colors: edited } = store.state;
  const [names, palette] = [colors.names ?? [], paletteOf(colors, edited)];
  const edit = (name, color) =>
    store.change({ edited_colors: { ...edited, [colors.title]: { ...editsOf(colors, edited), [name]: color } } });
  function selector(label) {
    const isSelected = isEqual(group, { column, label });
    const select = () => store.select({ group: isSelected ? null : { column, label } });
    return html`<button aria-pressed=${isSelected} title="Select these cells" onClick=${select}><span>${label}</span></button>`;
  }
  const entry = (name, i) =>
    html`<p>
      <input
        type="color"
        aria-label="Colour of ${name}"
        title="Change the colour"
        value=${palette[i]}
        onChange=${(event) => edit(name, event.target.value)}
      />
      ${color_by === "column" ? selector(name) : html`<span>${name}</span>`}
    </p>`;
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
      ${
        store.state.score !== "trend" &&
        html`<${Checkbox} label="Outline path cells" checked=${store.state.outline} onChange=${(outline) => store.set({ outline })} />`
      }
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
