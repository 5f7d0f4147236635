// What the colours mean, and how the cells are drawn.
import { Checkbox, Field, Select } from "./controls.js";
import { editKey, formatCount, formatNumber, paletteOf } from "./palette.js";
import { html } from "./vendor.js";

const MAX_LISTED = 200;

export function Legend({ store }) {
  const { column, gene, map } = store.coloring.value;
  const colors = store.colors.value;
  const options = [[null, "Nothing"], ...store.data.value.columns.map((name) => [name, name])];
  if (column === undefined) options.push([undefined, map ? "Relevance map" : (colors?.title ?? "")]);
  return html`<aside class="legend">
    <${Select} label="Colour by" value=${column} options=${options} onChange=${store.colorByColumn} />
    <div class="key">
      ${colors?.names && html`<${Classes} store=${store} colors=${colors} />`}
      ${colors?.range && html`<${Ramp} colors=${colors} />`}
      ${
        gene !== undefined &&
        html`<${Checkbox}
        label="Show arrows"
        title="The gene's derivative: arrows point to where its expression rises"
        checked=${store.wantsArrows.value}
        onChange=${(checked) => (store.wantsArrows.value = checked)}
      />`
      }
      ${
        store.arrows.value &&
        html`<p class="note">
        ${store.arrows.value.tails.length ? "Arrows point to where the gene rises." : "No slope stands out from noise here."}
      </p>`
      }
      ${
        map &&
        html`<${Select}
        label="Smoothing"
        title="Rounds in which each cell takes the gene that most of its neighbours have"
        value=${store.coloring.value.smoothing}
        options=${[0, 1, 2, 3, 5].map((rounds) => [rounds, rounds || "None"])}
        onChange=${(smoothing) => (store.coloring.value = { map, smoothing })}
      />`
      }
    </div>
    <${Style} style=${store.style} />
  </aside>`;
}

function Classes({ store, colors }) {
  const edited = store.editedColors;
  const palette = paletteOf(colors, edited.value);
  const edit = (i, color) => (edited.value = new Map(edited.value).set(editKey(colors, i), color));
  const unlisted = colors.names.length - MAX_LISTED;
  return html`<div class="classes">
    ${colors.names.slice(0, MAX_LISTED).map(
      (name, i) =>
        html`<label title="${name}: click to change its colour">
          <input type="color" value=${palette[i]} onInput=${(event) => edit(i, event.target.value)} />
          <span>${name}</span>
        </label>`,
    )}
    ${unlisted > 0 && html`<p class="note">and ${formatCount(unlisted)} more</p>`}
  </div>`;
}

const Ramp = ({ colors }) =>
  html`<div class="ramp">
    <div style=${{ background: `linear-gradient(to right, ${colors.palette})` }} />
    ${colors.range.map((end) => html`<span>${formatNumber(end)}</span>`)}
  </div>`;

function Style({ style }) {
  const set = (change) => (style.value = { ...style.value, ...change });
  const slider = (label, name, min, max, step) =>
    html`<${Field} label=${label}>
      <input
        type="range"
        ...${{ min, max, step }}
        value=${style.value[name]}
        onInput=${(e) => set({ [name]: e.target.valueAsNumber })}
      />
    <//>`;
  return html`<details>
    <summary>Appearance</summary>
    ${slider("Point size", "size", 1, 16, 0.5)} ${slider("Opacity", "opacity", 0.05, 1, 0.05)}
    ${slider("Line width", "line", 0.5, 8, 0.5)}
    <${Checkbox} label="Outline path cells" checked=${style.value.outline} onChange=${(outline) => set({ outline })} />
  </details>`;
}
