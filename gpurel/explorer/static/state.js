// The state of this view, with its history. `_state.py` defines the fields.
import { batch, signal } from "./vendor.js";

const MAX_STEPS = 50;
const EMBEDDING = ["data", "basis", "dims", "section"];

export const pick = (state, names) => Object.fromEntries(names.map((name) => [name, state[name]]));

export const embeddingOf = (state) => pick(state, EMBEDDING);

export const isEqual = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const isSameEmbedding = (one, other) => isEqual(embeddingOf(one), embeddingOf(other));

export class State {
  /** All fields as a plain object, which is replaced and never altered. Reading it subscribes to nothing. */
  current = null;
  /** Reading a field here subscribes to that field alone. */
  fields = new Proxy({}, { get: (_, name) => this.#signal(name).value });
  past = signal([]);
  future = signal([]);
  #signals = new Map();

  replace(next) {
    this.current = next;
    batch(() => Object.entries(next).forEach(([name, value]) => (this.#signal(name).value = value)));
  }

  /** Make the present state the one that Undo returns to. */
  remember() {
    if (!this.current) return;
    this.past.value = [...this.past.value.slice(1 - MAX_STEPS), this.current];
    this.future.value = [];
  }

  #signal(name) {
    if (!this.#signals.has(name)) this.#signals.set(name, signal());
    return this.#signals.get(name);
  }
}
