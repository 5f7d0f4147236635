// One view: its state, the cells that it shows, Python's answers, and every way of changing them.
import { followQuestions, SCORING, SELECTING } from "./answers.js";
import { ConnectionError, createClient, latestOnly } from "./client.js";
import { embeddingOf, isEqual, isSameEmbedding, pick, State } from "./state.js";
import { batch, signal } from "./vendor.js";

/** Undo leaves these as they are, unless it returns to another embedding. */
const NOT_UNDONE = "tool tab query limit window point_size opacity line_width outline one_axis".split(" ");
/** What Python's attributes follow, and so what all copies of a widget must agree on. */
const SHARED = "path pseudotime path_checksum lasso_checksum wants_relevance other_sketches".split(" ").concat(SELECTING, SCORING);

export class Store {
  #state = new State();
  /** The state's fields, to read. */
  state = this.#state.fields;
  /** The description of the embedding that the state names. The two change together. */
  cells = signal(null);
  host = signal(null);

  // What passes, and is no part of the state.
  isDrawing = signal(false); // or the tool whose stroke is under way
  isLoading = signal(false);
  dialog = signal(null);
  /** Of the user's last action. It goes with the next. */
  error = signal(null);
  hovered = signal(null);
  marked = signal(null); // the cell under the cursor in the profiles
  canvasesLost = signal(0);

  #client;
  #save;
  #load = null; // the one that is under way

  /** `send(message, buffers)` resolves to Python's `{message, buffers}`; `save` keeps what `start` takes. */
  constructor({ send, save }) {
    this.#client = createClient(send);
    this.#save = save;
    this.pending = this.#client.pending;
    this.answers = followQuestions(this);
    Object.assign(this, this.answers);
  }

  async start({ state = null, past = [], future = [] }) {
    this.#state.past.value = past;
    this.#state.future.value = future;
    const failure = await this.#show({ state }, () => {});
    if (!failure || !state || failure instanceof ConnectionError) return;
    // The data no longer fit that state. Undo can still reach it.
    await this.start({ past: [...past, state] });
    this.error.value = failure;
  }

  dispose() {
    Object.values(this.answers).forEach((answer) => answer.stop());
  }

  get snapshot() {
    return this.#state.current;
  }

  /** Change fields without a step to undo. */
  set(fields) {
    batch(() => {
      this.error.value = null;
      this.#state.replace({ ...this.snapshot, ...fields });
    });
    this.#keep();
  }

  /** Change fields as one step to undo. */
  change(fields) {
    batch(() => {
      this.#state.remember();
      this.set(fields);
    });
  }

  /** Select the cells of a `lasso` or of a `group`, or with neither none. */
  select({ lasso = [], group = null, ...rest }) {
    const { tab, pseudotime } = this.snapshot;
    // A pseudotime is ranked among the selected cells, so its table stays in sight.
    const shown = lasso.length || group ? { wants_relevance: true, tab: pseudotime === null ? "relevance" : tab } : {};
    this.change({ lasso, group, ...shown, ...rest });
  }

  /** While the pen is down, nothing is saved. */
  liftPen() {
    this.isDrawing.value = false;
    this.#keep();
  }

  /** Go to a state, an embedding or a data set, as one step to undo. See `Describe` in `_messages.py`. */
  async open(target) {
    const failure = await this.#show(target, () => {
      this.#state.remember();
      this.dialog.value = null;
    });
    if (!failure) this.#keep();
  }

  /** Go to another `basis`, other `dims` or another `section`. */
  moveTo(target) {
    const { basis, dims, section } = this.snapshot;
    return this.open({ state: this.snapshot, ...(target.basis ? {} : { basis, dims, section }), ...target });
  }

  /** Describe the cells anew, after Python has changed the AnnData. */
  refresh() {
    if (this.snapshot && !this.#load) this.#show({ state: this.snapshot }, () => {});
  }

  /** Follow a state that Python has set. Of one from another copy of the widget, take only what must be shared. */
  adopt(state, isFromCopy) {
    const own = this.snapshot;
    const next = isFromCopy && own && isSameEmbedding(own, state) ? { ...own, ...pick(state, SHARED) } : state;
    if (!isEqual(next, own)) this.#goTo(next, () => this.#state.remember());
  }

  get canUndo() {
    return this.#state.past.value.length > 0;
  }

  get canRedo() {
    return this.#state.future.value.length > 0;
  }

  undo = () => this.#step(this.#state.past, this.#state.future);
  redo = () => this.#step(this.#state.future, this.#state.past);

  /** Rejects if it fails. A reply about data that have changed since the cells were described is null. */
  async request(message, options) {
    const cells = this.cells.peek();
    const reply = await this.#client.request(message, options);
    // Python answers, so what was cut off can be asked again.
    Object.values(this.answers).forEach((answer) => answer.wasCutOff && answer.retry());
    if (message.type === "describe" || !message.state || reply.version === cells.version) return reply;
    if (cells === this.cells.peek()) this.refresh();
    return null;
  }

  /** A request that the user made. If it fails, they are told and the reply is null. */
  async ask(message, options) {
    this.error.value = null;
    try {
      return await this.request(message, options);
    } catch (error) {
      this.error.value = error;
      return null;
    }
  }

  hover = latestOnly(async (point, radius) => {
    const cells = this.cells.peek();
    const state = { ...embeddingOf(this.snapshot), ...pick(this.snapshot, ["color_by", "column", "gene"]) };
    const reply = point && (await this.request({ type: "cell", state, point, radius }).catch(() => null));
    this.hovered.value = cells === this.cells.peek() ? reply?.cell : null;
  });

  openDialog(name) {
    this.error.value = null;
    this.dialog.value = name;
  }

  /** Closing a dialog also abandons what it had begun to open. */
  closeDialog = () =>
    batch(() => {
      if (this.#load?.dialog) this.#setLoad(null);
      this.dialog.value = this.error.value = null;
    });

  async #step(from, to) {
    const [own, target] = [this.snapshot, from.value.at(-1)];
    if (!target || this.#load || this.isDrawing.value) return;
    const next = isSameEmbedding(own, target) ? { ...target, ...pick(own, NOT_UNDONE) } : target;
    const failure = await this.#goTo(next, () => {
      from.value = from.value.slice(0, -1);
      to.value = [...to.value, own];
    });
    if (!failure) this.#keep();
  }

  #goTo(state, onArrival) {
    if (!this.snapshot || !isSameEmbedding(this.snapshot, state)) return this.#show({ state }, onArrival);
    this.#setLoad(null);
    return this.#arrive(state, onArrival);
  }

  /** Fetch a state's cells, and only then take it on: a failure changes nothing. Resolves to the failure, if any. */
  async #show(target, onArrival) {
    const load = { dialog: this.dialog.peek() };
    this.#setLoad(load);
    const outcome = await this.request({ type: "describe", ...target }, { doing: "Loading the cells" }).catch((e) => e);
    if (this.#load !== load) return null;
    this.#setLoad(null);
    if (outcome instanceof Error) return (this.error.value = outcome);
    const { state, host, ...cells } = outcome;
    this.host.value = host;
    if (!state) return null;
    return this.#arrive(state, () => {
      onArrival();
      Object.values(this.answers).forEach((answer) => answer.clear());
      this.hovered.value = this.marked.value = null;
      this.cells.value = { ...cells, serial: (this.cells.peek()?.serial ?? 0) + 1 };
    });
  }

  #arrive(state, onArrival) {
    batch(() => {
      onArrival();
      this.error.value = null;
      this.#state.replace(state);
    });
    return null;
  }

  #setLoad(load) {
    this.#load = load;
    this.isLoading.value = Boolean(load);
  }

  #keep() {
    const { current, past, future } = this.#state;
    if (current && !this.isDrawing.peek()) this.#save({ state: current, past: past.peek(), future: future.peek() });
  }
}
