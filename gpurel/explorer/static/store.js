// The page's state, and the requests that keep it in step with Python.
import { createClient, latestOnly } from "./client.js";
import { batch, effect, signal, untracked } from "./vendor.js";

export const PAGE_ROWS = 50;
const MAX_PLOTTED = 10;

export function createStore(send) {
  const { pending, request } = createClient(send);
  const store = {
    pending,
    // What Python said.
    host: signal(null),
    data: signal(null),
    colors: signal(null),
    ranking: signal(null),
    relevance: signal(null),
    arrows: signal(null),
    hovered: signal(null),
    error: signal(""),
    // What the user chose.
    path: signal([]),
    region: signal([]),
    history: signal([]),
    scoring: signal(null),
    drawing: signal(false),
    tool: signal("draw"),
    tab: signal("path"),
    dialog: signal(null),
    query: signal(""),
    limit: signal(PAGE_ROWS),
    plotted: signal(null), // null follows the best genes
    coloring: signal(null), // {column}, {gene} or {map, smoothing}
    column: signal(null), // the last column that coloured the cells
    editedColors: signal(new Map()),
    wantsRelevance: signal(false),
    wantsArrows: signal(false),
    style: signal({ size: 4, opacity: 0.85, line: 2.5, outline: true }),
    window: signal(null), // the part of the embedding in view
    marked: signal(null), // the cell under the cursor in the profiles
    pathsSet: 0, // how often Python had set the path when it last described its state
    canvasesLost: signal(0),
    snapshot: null, // set by the plot
  };

  /** A request about the data in view. If it fails, the user is told and the reply is null. */
  store.ask = async (message, options) => {
    const revision = store.data.peek()?.revision ?? 0;
    try {
      const reply = await request({ ...message, revision }, options);
      return revision === (store.data.peek()?.revision ?? 0) ? reply : null;
    } catch (error) {
      if (!error.stale) store.error.value = error.message;
      else if (revision === (store.data.peek()?.revision ?? 0)) store.refresh();
      return null;
    }
  };

  /** Send a message that Python answers with its whole state, and adopt that. */
  store.load = async (message, options) => {
    const reply = await store.ask(message, options);
    if (reply) adopt(store, reply);
  };
  store.refresh = latestOnly(() => store.load({ type: "describe" }, { doing: "Loading the cells" }));

  store.pen = () => ({ path: store.path.value, ...store.scoring.value });
  store.remember = () => {
    store.history.value = [...store.history.value.slice(-99), { path: store.path.value, region: store.region.value }];
  };
  const restore = ({ path, region }) =>
    batch(() => {
      store.path.value = path;
      store.region.value = region;
    });
  store.undo = () => {
    const last = store.history.value.at(-1);
    store.history.value = store.history.value.slice(0, -1);
    if (last) restore(last);
  };
  store.clear = () => {
    store.remember();
    restore({ path: [], region: [] });
  };
  store.colorByColumn = (column) =>
    batch(() => {
      store.column.value = column;
      store.coloring.value = { column };
    });
  store.togglePlotted = (gene) => {
    const now = store.plotted.value ?? store.ranking.value.plotted.map((one) => one.gene);
    const next = now.includes(gene) ? now.filter((other) => other !== gene) : [...now, gene];
    const fits = next.length <= MAX_PLOTTED;
    if (fits) store.plotted.value = next;
    store.error.value = fits ? "" : `At most ${MAX_PLOTTED} genes are plotted at once. Untick one first.`;
    return fits;
  };
  store.hover = latestOnly(async (point, radius) => {
    const about = { column: store.column.peek(), gene: store.coloring.peek()?.gene ?? null };
    store.hovered.value = point && (await store.ask({ type: "cell", point, radius, ...about }))?.cell;
  });

  const stops = followChoices(store);
  store.dispose = () => stops.forEach((stop) => stop());
  return store;
}

function adopt(store, { data, positions, pen: { path, ...scoring }, region, host, paths_set }) {
  store.pathsSet = paths_set;
  const old = store.data.peek();
  batch(() => {
    if (data?.opened !== old?.opened) {
      store.colorByColumn(data.color);
      store.style.value = { ...store.style.value, size: pointSize(data.n_cells) };
      store.editedColors.value = new Map();
      store.plotted.value = store.dialog.value = null;
      store.query.value = store.error.value = "";
      store.tab.value = "path";
    }
    if (data?.revision !== old?.revision) {
      store.data.value = { ...data, positions };
      store.history.value = [];
      store.wantsRelevance.value = store.wantsArrows.value = false;
      store.colors.value = store.ranking.value = store.relevance.value = null;
      store.hovered.value = store.marked.value = null;
      if (store.coloring.value.map) store.colorByColumn(store.column.value);
    } else if (data) {
      store.remember();
    }
    store.host.value = host;
    store.scoring.value = scoring;
    store.path.value = path;
    store.region.value = region;
  });
}

const pointSize = (nCells) => Math.min(7, Math.max(1.5, Math.round(440 / Math.sqrt(nCells)) / 2));

/** Each result follows the choices that its message reads; a message of null clears it. */
function followChoices(store) {
  function follow(result, doing, compose) {
    const update = latestOnly(async (message) => {
      result.value = message && (await store.ask(message, { doing }));
    });
    return effect(() => {
      const message = store.data.value && compose();
      untracked(() => update(message || null));
    });
  }
  const table = (tab) => (store.tab.value === tab ? { query: store.query.value, limit: store.limit.value } : {});

  return [
    follow(store.ranking, "Ranking genes", () => ({
      type: "rank",
      pen: store.pen(),
      plotted: store.plotted.value,
      drawing: store.drawing.value,
      paths_set: store.pathsSet,
      ...table("path"),
    })),
    follow(store.colors, "Colouring the cells", () => ({ type: "colors", ...store.coloring.value })),
    follow(
      store.relevance,
      "Computing gene relevance",
      () =>
        (store.wantsRelevance.value || store.region.value.length > 0 || store.relevance.peek()) && {
          type: "relevance",
          region: store.region.value,
          ...table("relevance"),
        },
    ),
    follow(store.arrows, "Computing the arrows", () => {
      const gene = store.coloring.value.gene ?? null;
      return store.wantsArrows.value && gene !== null && { type: "arrows", gene, window: store.window.value };
    }),
  ];
}
