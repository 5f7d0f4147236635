// A ranked table of genes, and the search above it. Its columns are those of the library's tables.
import { formatCount } from "./palette.js";
import { html } from "./vendor.js";

const MORE_ROWS = 200;
const CLEAR_TREND = 0.2; // the least correlation with the position at which a gene is called rising or falling
const TRENDS = { 1: ["↗", "Rises"], 0: ["–", "Neither rises nor falls"], "-1": ["↘", "Falls"] };

const DIRECTION = {
  heading: "Trend",
  title: "Whether the gene rises or falls from start to end",
  show(direction) {
    const [sign, title] = TRENDS[Math.abs(direction) >= CLEAR_TREND ? Math.sign(direction) : 0];
    return html`<span title=${title}>${sign}</span>`;
  },
};
const score = (title, decimals) => ({
  heading: "Score",
  title,
  show: (value, { best }) => bar(value, best, value.toFixed(decimals)),
});
const share = (heading, title) => ({ heading, title, show: (value) => percent(value, 0) });
const PEAK = share("Peak", "Where along the path the gene is highest");
const FDR = {
  heading: "FDR",
  title: "The false discovery rate at which the gene varies by more than noise",
  show: (fdr) => (fdr < 0.001 ? "<0.001" : fdr.toFixed(3)),
};

/** For each table of `gpurel.get`, the columns to show: a heading, its explanation, and a value's content. */
export const COLUMNS = {
  trend: {
    score: score("The share of the gene's variance that its curve explains", 3),
    direction: DIRECTION,
    onset: share("Onset", "Where the curve first passes midway between its lowest and its highest value"),
    peak: PEAK,
    fdr: FDR,
  },
  slowmoman: { score: score("High for genes that change slowly along the path", 3), direction: DIRECTION, peak: PEAK },
  relevance: {
    relevance: {
      heading: "Relevance",
      title: "The share of these cells in which the gene is among the steepest, as many as the cutoff",
      show: (value, { best }) => bar(value, best, value > 0 && value < 0.0005 ? "<0.1%" : percent(value, 1)),
    },
    level: { heading: "Level", title: "Whether the gene is higher or lower here than elsewhere", show: (level) => level },
    fdr: FDR,
  },
  modules: {
    module: { heading: "Module", title: "The gene's module, from 1 for the largest", show: (module) => module },
    correlation: { ...score("The gene's correlation with its module's score over the cells", 2), heading: "Correlation" },
  },
  markers: {
    score: score("How much higher the gene is in these cells, and how far the others lack it", 2),
    share_in: share("Here", "The share of these cells that express the gene"),
    share_out: share("Rest", "The share of the other cells that express it"),
  },
};

export function Search({ store }) {
  return html`<input
    type="search"
    aria-label="Search genes"
    placeholder="Search ${formatCount(store.cells.value.n_genes)} genes"
    maxlength="200"
    value=${store.state.query}
    onInput=${(event) => store.set({ query: event.target.value })}
  />`;
}

/** Of the `columns`, those that the rows have are shown. `tick` makes a row's box for plotting it. */
export function Table({ store, table, columns, tick }) {
  const { state } = store;
  const names = Object.keys(columns).filter((name) => name in (table.rows[0] ?? {}));
  const colored = state.color_by === "gene" ? state.gene : null;
  const color = (gene) => store.change(gene === colored ? { color_by: "column" } : { color_by: "gene", gene });
  const showMore = () => store.set({ limit: state.limit + MORE_ROWS });
  const heading = (name) => html`<th class=${name} title=${columns[name].title}>${columns[name].heading}</th>`;
  const line = (row) =>
    html`<tr class=${row.gene === colored ? "shown" : ""} onClick=${() => color(row.gene)}>
      <td class="rank">${row.rank}</td>
      <td class="name"><button title="Colour the cells by this gene">${row.gene}</button></td>
      ${names.map((name) => html`<td class=${name}>${row[name] === null ? "–" : columns[name].show(row[name], table)}</td>`)}
      ${tick && html`<td class="tick">${tick(row)}</td>`}
    </tr>`;
  return html`<div class="rows">
    <table>
      <thead>
        <tr>
          <th class="rank">#</th>
          <th class="name">Gene</th>
          ${names.map(heading)} ${tick && html`<th class="tick" title="Plot the gene along the path">Plot</th>`}
        </tr>
      </thead>
      <tbody>${table.rows.map(line)}</tbody>
    </table>
    ${!table.n_matches && html`<p class="note">None of these genes' names contains that.</p>`}
    ${
      table.n_matches > table.rows.length &&
      html`<button class="more" onClick=${showMore}>Show more of ${formatCount(table.n_matches)}</button>`
    }
  </div>`;
}

const percent = (share, decimals) => `${(100 * share).toFixed(decimals)}%`;

const bar = (value, best, text) =>
  html`<div class="bar" style=${{ "--share": percent(Math.max(0, value / best) || 0, 0) }}>${text}</div>`;
