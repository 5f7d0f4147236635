// The ranked tables: genes along the path, and relevant genes.
import { Empty, NumberField, Select } from "./controls.js";
import { formatCount } from "./palette.js";
import { PAGE_ROWS } from "./store.js";
import { html } from "./vendor.js";

const TABS = { path: "Along the path", relevance: "Gene relevance" };
const TRENDS = { 1: ["↗", "Rises"], 0: ["–", "Neither rises nor falls"], "-1": ["↘", "Falls"] };

export function Genes({ store }) {
  const tab = store.tab.value;
  return html`<section class="genes">
    <div role="tablist">
      ${Object.entries(TABS).map(
        ([key, name]) =>
          html`<button role="tab" aria-selected=${tab === key} onClick=${() => (store.tab.value = key)}>${name}</button>`,
      )}
    </div>
    <${tab === "path" ? PathGenes : RelevantGenes} store=${store} />
  </section>`;
}

function PathGenes({ store }) {
  const ranking = store.ranking.value;
  const isRanked = Boolean(ranking?.cells);
  const colors = new Map(ranking?.plotted?.map(({ gene, color }) => [gene, color]));
  const tick = ({ gene, name }) =>
    html`<input
      type="checkbox"
      aria-label="Plot ${name}"
      checked=${colors.has(gene)}
      style=${{ accentColor: colors.get(gene) ?? "" }}
      onClick=${(event) => {
        event.stopPropagation();
        if (!store.togglePlotted(gene)) event.preventDefault();
      }}
    />`;
  const columns = [
    [
      "Score",
      "High for genes that change slowly and smoothly along the path",
      (row) => bar(row.score, ranking.best, row.score.toFixed(3)),
    ],
    [
      "Trend",
      "Whether the gene rises or falls from start to end",
      ({ direction }) => html`<span title=${TRENDS[direction][1]}>${TRENDS[direction][0]}</span>`,
    ],
    ["Peak", "Where along the path the gene is highest", ({ peak }) => (peak === null ? "–" : percent(peak, 0))],
    ["Plot", "Plot the gene along the path", tick],
  ];
  return html`<${Scoring} scoring=${store.scoring} />
    <${Search} store=${store} />
    ${ranking?.problem && !store.drawing.value && html`<p class="problem" role="status">${ranking.problem}</p>`}
    ${
      isRanked || (ranking && store.query.value)
        ? html`<${Table} store=${store} table=${ranking} columns=${isRanked ? columns : []} />`
        : html`<${Empty} icon="draw" title="Draw a path across the cells">
          <p>The genes that change most smoothly along it appear here as you draw.</p>
        <//>`
    }`;
}

function Scoring({ scoring }) {
  const { score, n_points, lag, width } = scoring.value;
  const set = (name) => (value) => (scoring.value = { ...scoring.value, [name]: value });
  return html`<div class="scoring">
    <${Select}
      label="Score"
      title="FFT favours slow change at any scale. Autocorrelation compares points that lie Lag apart."
      value=${score}
      options=${[
        ["fft", "FFT"],
        ["autocorrelation", "Autocorrelation"],
      ]}
      onChange=${set("score")}
    />
    <${NumberField}
      label="Points"
      title="The path is sampled at this many evenly spaced points"
      required
      min="4"
      max="8192"
      value=${n_points}
      onChange=${set("n_points")}
    />
    <${NumberField}
      label="Lag"
      title="For autocorrelation: the distance, in points, at which values are compared"
      required
      min="1"
      max="8191"
      disabled=${score === "fft"}
      value=${lag}
      onChange=${set("lag")}
    />
    <${NumberField}
      label="Width"
      title="Average all cells within this distance of the path, in the embedding's units."
      min="0"
      step="any"
      placeholder="off"
      value=${width}
      onChange=${(value) => set("width")(value || null)}
    />
  </div>`;
}

function RelevantGenes({ store }) {
  const table = store.relevance.value;
  if (!table) {
    const isBusy = store.pending.value.some(({ doing }) => doing.includes("relevance"));
    // Two changes, so that a second click asks again after a failure.
    const compute = () => [false, true].forEach((wanted) => (store.wantsRelevance.value = wanted));
    return html`<${Empty} icon="lasso" title="Which genes drive this embedding?">
      <p>A gene is relevant where it changes faster than the others. Finding out reads all the data once.</p>
      <button class="primary" disabled=${isBusy} onClick=${compute}>
        ${isBusy ? "Computing…" : "Compute gene relevance"}
      </button>
    <//>`;
  }
  const isMapped = Boolean(store.coloring.value.map);
  const showMap = () =>
    (store.coloring.value = { map: table.map_genes, smoothing: store.data.value.smoothing });
  const isCurrent = isMapped && String(store.coloring.value.map) === String(table.map_genes);
  const cells = `${formatCount(table.n_cells)} cells`;
  const explanation = `The share of these cells in which the gene is among the ${table.cutoff} steepest`;
  const columns = [["Relevance", explanation, (row) => bar(row.score, table.best, percent(row.score, 1))]];
  return html`<div class="scope">
      <p>
        <strong>${table.selected ? `${cells} in the lasso` : `All ${cells}`}</strong>
        <span class="note">${table.selected ? "A lasso click returns to all" : "Lasso a region for its own genes"}</span>
      </p>
      <button
        title="Colour each cell by which of the leading genes changes fastest there"
        aria-pressed=${isCurrent}
        disabled=${!table.map_genes?.length}
        onClick=${isCurrent ? () => store.colorByColumn(store.column.value) : showMap}
      >
        Relevance map
      </button>
    </div>
    <${Search} store=${store} />
    ${table.problem && html`<p class="problem" role="status">${table.problem}</p>`}
    ${table.rows && html`<${Table} store=${store} table=${table} columns=${columns} />`}`;
}

function Search({ store }) {
  return html`<input
    type="search"
    aria-label="Search genes"
    placeholder="Search ${formatCount(store.data.value.n_genes)} genes"
    maxlength="200"
    value=${store.query.value}
    onInput=${(event) => (store.query.value = event.target.value)}
  />`;
}

/** `columns` are triples of a heading, its explanation and a function from a row to its content. */
function Table({ store, table, columns }) {
  const shown = store.coloring.value.gene;
  const color = (gene) =>
    gene === shown ? store.colorByColumn(store.column.value) : (store.coloring.value = { gene });
  const showMore = () => (store.limit.value += 4 * PAGE_ROWS);
  const unlisted = table.n_matches - table.rows.length;
  return html`<div class="rows">
    <table>
      <thead>
        <tr>
          <th class="rank">#</th>
          <th class="name">Gene <span class="note">click to colour</span></th>
          ${columns.map(([heading, title]) => html`<th class=${heading.toLowerCase()} title=${title}>${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${table.rows.map(
          (row) =>
            html`<tr class=${row.gene === shown ? "shown" : ""} onClick=${() => color(row.gene)}>
              <td class="rank">${row.rank}</td>
              <td class="name"><button title=${row.name}>${row.name}</button></td>
              ${columns.map(([heading, , content]) => html`<td class=${heading.toLowerCase()}>${content(row)}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
    ${!table.n_matches && html`<p class="note">No gene's name contains that.</p>`}
    ${unlisted > 0 && html`<button class="more" onClick=${showMore}>Show more of ${formatCount(table.n_matches)}</button>`}
  </div>`;
}

const percent = (share, decimals) => `${(100 * share).toFixed(decimals)}%`;

const bar = (value, best, text) =>
  html`<div class="bar" style=${{ "--share": percent(Math.max(0, value / best) || 0, 0) }}>${text}</div>`;
