// The panel of genes: those along the path, and the relevant ones.
import { Empty, NumberField, Select } from "./controls.js";
import { Notes } from "./notices.js";
import { formatCount } from "./palette.js";
import { plottedGenes } from "./profiles.js";
import { Search, Table } from "./table.js";
import { html } from "./vendor.js";

const MAX_PLOTTED = 10;
const TABS = { path: ["Along the path", PathGenes], relevance: ["Gene relevance", RelevantGenes] };
const SCORE_NAMES = { trend: "Trend", fft: "FFT", autocorrelation: "Autocorrelation" };
/** The fields for the state's numbers, and what each says of an entry that it refuses. */
const SETTINGS = {
  n_points: {
    label: "Points",
    title: "The path is sampled at this many evenly spaced points",
    rule: "a whole number from 4 to 8,192",
    limits: { required: true, min: 4, max: 8192 },
  },
  lag: {
    label: "Lag",
    title: "For autocorrelation: the distance, in points, at which values are compared",
    rule: "a whole number from 1 to 8,191",
    limits: { required: true, min: 1, max: 8191 },
    onlyFor: "autocorrelation",
  },
  width: {
    label: "Width",
    title: "Average all cells within this distance of the path, in the embedding's units",
    rule: "a distance above 0, or empty",
    limits: { min: 0, max: 1e99, step: "any", placeholder: "off" },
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
  const columns = ["score", "direction", "peak", "fdr"];
  return html`<${Scoring} store=${store} />
    <${Search} store=${store} />
    <${Problem} text=${!store.isDrawing.value && ranking?.problem} />
    ${
      isRanked || (ranking && store.state.query)
        ? html`<${Table} store=${store} table=${ranking} columns=${columns} tick=${isRanked && tick} />`
        : html`<${NoRanking} hasFailed=${store.ranking.failure.value} />`
    }`;
}

const NoRanking = ({ hasFailed }) =>
  hasFailed
    ? html`<${Empty} icon="draw" title="The genes could not be ranked"><p>The path and its settings are kept.</p><//>`
    : html`<${Empty} icon="draw" title="Draw a path across the cells">
        <p>The genes that change most smoothly along it appear here as you draw.</p>
      <//>`;

function Scoring({ store }) {
  const { state } = store;
  const field = ([name, { label, title, rule, limits, onlyFor = state.score }]) =>
    html`<${NumberField}
      ...${{ label, title, ...limits }}
      disabled=${onlyFor !== state.score}
      value=${state[name]}
      onChange=${(value) => store.change({ [name]: value || null })}
      onRefuse=${() => (store.error.value = new Error(`${label} must be ${rule}, so it stays as it was.`))}
    />`;
  return html`<div class="scoring">
    <${Select}
      label="Score"
      title="Trend fits a curve through the cells near the path. FFT favours slow change at any scale. Autocorrelation compares points that lie Lag apart."
      value=${state.score}
      options=${store.cells.value.scores.map((score) => [score, SCORE_NAMES[score] ?? score])}
      onChange=${(score) => store.change({ score })}
    />
    ${Object.entries(SETTINGS).map(field)}
  </div>`;
}

function RelevantGenes({ store }) {
  const table = store.relevance.value;
  if (!table) return html`<${NoRelevance} store=${store} />`;
  const isMapped = store.state.color_by === "map";
  const cells = `${formatCount(table.n_cells)} cells`;
  // The test is of the whole embedding, so its FDR would mislead beside a lasso's genes.
  const columns = table.selected ? ["relevance"] : ["relevance", "fdr"];
  return html`<div class="scope">
      <p>
        <strong>${table.selected ? `${cells} in the lasso` : `All ${cells}`}</strong>
        <span class="note">${table.selected ? "A lasso click returns to all" : "Lasso a region for its own genes"}</span>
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
    <${Problem} text=${table.problem} />
    ${table.rows && html`<${Table} store=${store} table=${table} columns=${columns} />`}`;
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
