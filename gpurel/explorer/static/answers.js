// What Python says of the state. Each answer follows the fields that its question is made of.
import { ConnectionError, latestOnly } from "./client.js";
import { embeddingOf, isEqual, pick } from "./state.js";
import { batch, effect, signal, untracked } from "./vendor.js";

export const SCORING = ["score", "n_points", "lag", "width"];
export const SELECTING = ["lasso", "group"];

export const hasSelection = (state) => Boolean(state.lasso.length || state.group);

const listing = (state, tab) => (state.tab === tab ? ["query", "limit"] : []);
const along = (state) => (state.pseudotime === null ? ["path"] : ["pseudotime", ...SELECTING]);
const COLORING = { column: ["column"], gene: ["gene"], map: [...SELECTING, "smoothing"], module: ["module"] };

/** `fields` names what the answer depends on, or is false while it is not wanted. Only those are sent, and `more`. */
const QUESTIONS = {
  ranking: {
    type: "rank",
    doing: "Ranking genes",
    fields: (state) => [...along(state), ...SCORING, "plotted", ...listing(state, "path")],
    more: ({ state, isDrawing }) => ({ is_drawing: state.score === "trend" && isDrawing.value === "draw" }),
  },
  relevance: {
    type: "relevance",
    doing: "Computing gene relevance",
    fields: (state) => state.wants_relevance && [...SELECTING, ...listing(state, "relevance")],
  },
  markers: {
    type: "markers",
    doing: "Finding markers",
    outdatedBy: SELECTING, // They take a pass over the matrix, and must not stand under the next selection's name.
    fields: (state) => hasSelection(state) && [...SELECTING, ...listing(state, "relevance")],
  },
  modules: {
    type: "modules",
    doing: "Finding modules",
    fields: (state) => state.wants_relevance && state.tab === "modules" && ["module", ...listing(state, "modules")],
  },
  colors: {
    type: "colors",
    doing: "Colouring the cells",
    fields: (state) => ["color_by", ...COLORING[state.color_by]],
  },
  arrows: {
    type: "arrows",
    doing: "Computing the arrows",
    fields: (state) => state.arrows && state.color_by === "gene" && ["color_by", "gene", "arrows", "window"],
  },
};

export const followQuestions = (store) =>
  Object.fromEntries(Object.entries(QUESTIONS).map(([name, question]) => [name, new Answer(store, question)]));

class Answer {
  #reply = signal(null);
  /** Why there is no reply. It goes with the next one that comes. */
  failure = signal(null);
  #asked = {};

  constructor(store, { type, doing, fields, more, outdatedBy = [] }) {
    this.ask = latestOnly(async ({ cells, message }) => {
      let [reply, failure] = [null, null];
      try {
        reply = message && (await store.request(message, { doing }));
      } catch (error) {
        failure = error;
      }
      if (cells === store.cells.peek()) this.#show(reply, failure);
    });
    this.stop = effect(() => {
      const { state } = store;
      const cells = store.cells.value;
      const names = cells && fields(state);
      const message = names ? { type, state: { ...embeddingOf(state), ...pick(state, names) }, ...more?.(store) } : null;
      if (cells === this.#asked.cells && isEqual(message, this.#asked.message)) return;
      const isOutdated = outdatedBy.some((name) => !isEqual(message?.state[name], this.#asked.message?.state[name]));
      this.#asked = { cells, message };
      untracked(() => {
        if (isOutdated) this.clear();
        this.ask(this.#asked);
      });
    });
  }

  get value() {
    return this.#reply.value;
  }

  get wasCutOff() {
    return this.failure.peek() instanceof ConnectionError;
  }

  clear() {
    this.#show(null, null);
  }

  retry() {
    this.clear();
    this.ask(this.#asked);
  }

  #show(reply, failure) {
    batch(() => {
      this.#reply.value = reply;
      this.failure.value = failure;
    });
  }
}
