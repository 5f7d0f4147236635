// A ranked table of genes, and the search above it. Its columns are those of the library's tables.
import { formatCount } from "./palette.js";
import { html } from "./vendor.js";

const MORE_ROWS = 200;
const CLEAR_TREND = 0.2; // the least correlation with the position at which a gene is called rising or falling
const TRENDS = { 1: ["↗", "Rises"], 0: ["–", "Neither rises nor falls"], "-1": ["↘", "Falls"] };

/** How to show each column of `gpurel.get`: a heading, its explanation, and a value's content. */
const COLUMNS = {
  score: {
    heading: "Score",
    explain: () => "High for genes that change slowly and smoothly along the path",
    show: (score, { best }) => bar(score, best, score.toFixed(3)),
  },
  direction: {
    heading: "Trend",
    explain: () => "Whether the gene rises or falls from start to end",
    show(direction) {
      const [sign, title] = TRENDS[Math.abs(direction) >= CLEAR_TREND ? Math.sign(direction) : 0];
      return html`<span title=${title}>${sign}</span>`;
    },
  },
  peak: {
    heading: "Peak",
    explain: () => "Where along the path the gene is highest",
    show: (peak) => percent(peak, 0),
  },
  relevance: {
    heading: "Relevance",
    explain: ({ cutoff }) => `The share of these cells in which the gene is among the ${cutoff} steepest`,
    show: (share, { best }) => bar(share, best, share > 0 && share < 0.0005 ? "< 0.1%" : percent(share, 1)),
  },
  fdr: {
    heading: "FDR",
    explain: () => "The false discovery rate at which the gene varies by more than noise",
    show: (fdr) => (fdr < 0.001 ? "< 0.001" : fdr.toFixed(3)),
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

/** Of the `columns` named, those that the rows have are shown. `tick` makes a row's box for plotting it. */
export function Table({ store, table, columns, tick }) {
  const { state } = store;
  const names = columns.filter((name) => name in (table.rows[0] ?? {}));
  const colored = state.color_by === "gene" ? state.gene : null;
  const color = (gene) => store.change(gene === colored ? { color_by: "column" } : { color_by: "gene", gene });
  const showMore = () => store.set({ limit: state.limit + MORE_ROWS });
  const heading = (name) => html`<th class=${name} title=${COLUMNS[name].explain(table)}>${COLUMNS[name].heading}</th>`;
  const line = (row) =>
    html`<tr class=${row.gene === colored ? "shown" : ""} onClick=${() => color(row.gene)}>
      <td class="rank">${row.rank}</td>
      <td class="name"><button>${row.gene}</button></td>
      ${names.map((name) => html`<td class=${name}>${row[name] === null ? "–" : COLUMNS[name].show(row[name], table)}</td>`)}
      ${tick && html`<td class="tick">${tick(row)}</td>`}
    </tr>`;
  return html`<div class="rows">
    <table>
      <thead>
        <tr>
          <th class="rank">#</th>
          <th class="name">Gene <span class="note">click to colour</span></th>
          ${names.map(heading)} ${tick && html`<th class="tick" title="Plot the gene along the path">Plot</th>`}
        </tr>
      </thead>
      <tbody>${table.rows.map(line)}</tbody>
    </table>
    ${!table.n_matches && html`<p class="note">No gene's name contains that.</p>`}
    ${
      table.n_matches > table.rows.length &&
      html`<button class="more" onClick=${showMore}>Show more of ${formatCount(table.n_matches)}</button>`
    }
  </div>`;
}

const percent = (share, decimals) => `${(100 * share).toFixed(decimals)}%`;

const bar = (value, best, text) =>
  html`<div class="bar" style=${{ "--share": percent(Math.max(0, value / best) || 0, 0) }}>${text}</div>`;
