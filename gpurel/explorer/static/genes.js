// The panel of genes: those along the path, those of a region, and the modules.
import { hasSelection } from "./answers.js";
import { Empty, NumberField, Select } from "./controls.js";
import { Notes } from "./notices.js";
import { formatCount, formatNumber } from "./palette.js";
import { plottedGenes } from "./profiles.js";
import { COLUMNS, Search, Table } from "./table.js";
import { html } from "./vendor.js";

const MAX_PLOTTED = 10;
const TABS = {
  path: ["Along the path", PathGenes],
  relevance: ["Gene relevance", RelevantGenes],
  modules: ["Modules", ModuleGenes],
};
const SCORE_NAMES = { trend: "Trend", fft: "FFT", autocorrelation: "Autocorrelation" };
/** The fields for the state's numbers, and what each says of an entry that it refuses. */
const SETTINGS = {
  n_points: {
    label: "Points",
    title: "The path is sampled at this many evenly spaced points",
    rule: "a whole number from 4 to 8,192",
    limits: { required: true, min: 4, max: 8192 },
    onlyFor: ["fft", "autocorrelation"],
  },
  lag: {
    label: "Lag",
    title: "For autocorrelation: the distance, in points, at which values are compared",
    rule: "a whole number from 1 to 8,191",
    limits: { required: true, min: 1, max: 8191 },
    onlyFor: ["autocorrelation"],
  },
  width: {
    label: "Width",
    title: "How far from the path its cells may lie, in the embedding's units. A trend chooses that itself.",
    rule: "a distance above 0, or empty",
    limits: { min: 0, max: 1e99, step: "any" },
  },
};

export function Genes({ store }) {
  const shown = store.state.tab;
  const button = ([tab, [name]]) =>
    html`<button role="tab" aria-selected=${tab === shown} onClick=${() => store.set({ tab })}>${name}</button>`;
  return html`<section class="genes">
    <div role="tablist">${Object.entries(TABS).map(button)}</div>
    <${TABS[shown][1]} store=${store} />
    <${Notes} store=${store} />
  </section>`;
}

const Problem = ({ text }) => text && html`<p class="problem" role="status">${text}</p>`;

function PathGenes({ store }) {
  const ranking = store.ranking.value;
  const isRanked = Boolean(ranking?.cells);
  const plotted = plottedGenes(store);
  const colors = new Map(ranking?.plotted?.map(({ gene, color }) => [gene, color]));
  function toggle(event, gene) {
    event.stopPropagation();
    if (plotted.includes(gene)) return store.change({ plotted: plotted.filter((other) => other !== gene) });
    if (plotted.length < MAX_PLOTTED) return store.change({ plotted: [...plotted, gene] });
    store.error.value = new Error(`At most ${MAX_PLOTTED} genes are plotted at once. Untick one first.`);
    return event.preventDefault();
  }
  const tick = ({ gene }) =>
    html`<input
      type="checkbox"
      aria-label="Plot ${gene}"
      checked=${plotted.includes(gene)}
      style=${{ accentColor: colors.get(gene) ?? "" }}
      onClick=${(event) => toggle(event, gene)}
    />`;
  const columns = ranking?.bands ? COLUMNS.trend : COLUMNS.slowmoman;
  return html`<${Scoring} store=${store} />
    ${isRanked && html`<p class="origin note">${summary(store.state, ranking)}</p>`}
    <${Search} store=${store} />
    <${Problem} text=${!store.isDrawing.value && ranking?.problem} />
    ${
      isRanked || (ranking && store.state.query)
        ? html`<${Table} store=${store} table=${ranking} columns=${columns} tick=${isRanked && tick} />`
        : html`<${NoRanking} store=${store} />`
    }`;
}

/** What the table rests on. */
function summary(state, { n_cells, width, is_rough, n_significant }) {
  const which = state.pseudotime !== null && hasSelection(state) ? "selected cells" : "cells";
  const cells = `${formatCount(n_cells)} ${which}${width ? ` within ${formatNumber(width)}` : ""}`;
  if (is_rough) return `So far, from ${cells}`;
  return n_significant === undefined ? cells : `${cells} · ${formatCount(n_significant)} genes at an FDR of 0.05`;
}

function NoRanking({ store }) {
  const empty = (title, advice) => html`<${Empty} icon="draw" title=${title}><p>${advice}</p><//>`;
  if (store.ranking.failure.value) return empty("The genes could not be ranked", "The path and its settings are kept.");
  if (store.state.pseudotime !== null) return null;
  return store.cells.value.laid_out.length
    ? empty("Click a section to draw on it", "A path runs within one section, since each has a frame of its own.")
    : empty("Draw a path across the cells", "The genes that change along it appear here as you draw.");
}

function Scoring({ store }) {
  const { state } = store;
  const { scores, pseudotimes } = store.cells.value;
  const isUsed = ([, { onlyFor }]) => onlyFor?.includes(state.score) ?? state.pseudotime === null;
  const field = ([name, { label, title, rule, limits }]) =>
    html`<${NumberField}
      ...${{ key: name, label, title, ...limits }}
      placeholder=${state.score === "trend" ? "auto" : "off"}
      value=${state[name]}
      onChange=${(value) => store.change({ [name]: value || null })}
      onRefuse=${() => (store.error.value = new Error(`${label} must be ${rule}, so it stays as it was.`))}
    />`;
  const follow = (pseudotime) =>
    store.change({ pseudotime, ...(pseudotime !== null && { color_by: "column", column: pseudotime }) });
  return html`<div class="scoring">
    <${Select}
      label="Along"
      title="The path that you draw, or a pseudotime. To follow a pseudotime in one lineage, select its cells."
      value=${state.pseudotime}
      options=${[[null, "Drawn path"], ...pseudotimes.map((name) => [name, name])]}
      onChange=${follow}
    />
    <${Select}
      label="Score"
      title="Trend fits a curve through all cells near the path, and tests it. FFT and Autocorrelation are SlowMoMan's scores, of one cell at each point."
      value=${state.score}
      options=${scores.map((score) => [score, SCORE_NAMES[score] ?? score])}
      onChange=${(score) => store.change({ score })}
    />
    ${Object.entries(SETTINGS).filter(isUsed).map(field)}
  </div>`;
}

function RelevantGenes({ store }) {
  const [table, markers] = [store.relevance.value, store.markers.value];
  if (!table) return html`<${NoRelevance} store=${store} />`;
  const isMapped = store.state.color_by === "map";
  const list = (name, heading, found) =>
    html`<div class="list ${name}-list">
      ${table.selected && html`<h2>${heading}</h2>`}
      <${Problem} text=${found?.problem} />
      ${found?.rows && html`<${Table} store=${store} table=${found} columns=${COLUMNS[name]} />`}
    </div>`;
  return html`<div class="scope">
      <p>
        <strong>${scope(store, table)}</strong>
        ${
          table.selected
            ? html`<button class="link note" onClick=${() => store.select({})}>Back to all cells</button>`
            : html`<span class="note">Lasso cells, or click a group in the legend</span>`
        }
      </p>
      <button
        title="Colour each cell by which of the leading genes changes fastest there"
        aria-pressed=${isMapped}
        disabled=${!table.best && !isMapped}
        onClick=${() => store.change({ color_by: isMapped ? "column" : "map" })}
      >
        Relevance map
      </button>
    </div>
    ${table.origin && html`<p class="origin note">${table.origin}</p>`}
    <${Search} store=${store} />
    ${list("relevance", "What changes inside", table)}
    ${table.selected && table.rows && list("markers", "What sets it apart", markers)}`;
}

function scope({ state: { group, section }, cells }, { n_cells, selected }) {
  const count = `${formatCount(n_cells)} cells`;
  if (!selected) return section === null ? `All ${count}` : `All ${count} of ${section}`;
  if (!group) return `${count} in the lasso`;
  return `${count} of ${group.column === cells.value.islands_column ? "island " : ""}${group.label}`;
}

function ModuleGenes({ store }) {
  const found = store.modules.value;
  if (!store.relevance.value) return html`<${NoRelevance} store=${store} />`;
  if (!found?.rows) return html`<${Problem} text=${found?.problem} />`;
  const option = ({ name, n_genes, leading }) => [name, `${name}: ${leading.join(", ")}… (${formatCount(n_genes)})`];
  function choose(module) {
    const before = store.state.color_by === "module" ? "column" : store.state.color_by;
    store.change({ module, color_by: module === null ? before : "module", query: "" });
  }
  return html`<${Select}
      label="Module"
      value=${store.state.module}
      options=${[[null, `All ${found.modules.length}`], ...found.modules.map(option)]}
      onChange=${choose}
    />
    <p class="origin note">${found.origin}: genes with a like pattern. Choose a module to see where it is high.</p>
    <${Search} store=${store} />
    <${Table} store=${store} table=${found} columns=${COLUMNS.modules} />`;
}

function NoRelevance({ store }) {
  const hasFailed = store.relevance.failure.value;
  const isBusy = store.state.wants_relevance && !hasFailed;
  const compute = () => (hasFailed ? store.relevance.retry() : store.set({ wants_relevance: true }));
  return html`<${Empty} icon="lasso" title="Which genes drive this embedding?">
    <p>A gene is relevant where it changes faster than the others. Finding out reads all the data once.</p>
    <button class="primary" disabled=${isBusy} onClick=${compute}>
      ${isBusy ? "Computing…" : "Compute gene relevance"}
    </button>
  <//>`;
}
