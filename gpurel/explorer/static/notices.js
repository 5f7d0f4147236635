// Work under way, errors, and what the library has warned of or decided.
import { IconButton } from "./controls.js";
import { html, useSignal } from "./vendor.js";

const moved = (line) => `The cells or their places have changed since the ${line} was drawn. Check that it still fits.`;

/** An error shows for just as long as its cause lasts. */
export function Notices({ store }) {
  const tasks = store.pending.value;
  const doing = tasks.find((task) => task.doing)?.doing;
  const error = store.error.value;
  const failed = Object.values(store.answers).filter((answer) => answer.failure.value);
  const failures = [...new Set(failed.map((answer) => answer.failure.value.message))];
  const retry = () => failed.forEach((answer) => answer.retry());
  return html`<div class="notices" aria-busy=${tasks.length > 0}>
    ${doing && html`<p class="busy" key=${doing}><i />${doing}…</p>`}
    ${failures.map((text) => html`<p role="alert"><span>${text}</span><button onClick=${retry}>Try again</button></p>`)}
    ${
      error &&
      !failures.includes(error.message) &&
      html`<p role="alert">
        <span>${error.message}</span>
        <${IconButton} icon="close" label="Dismiss" onClick=${() => (store.error.value = null)} />
      </p>`
    }
  </div>`;
}

/** The notes of all that is on the screen. */
export function Notes({ store }) {
  const { state } = store;
  const dismissed = useSignal([]);
  const cells = store.cells.value;
  const replies = [cells, ...Object.values(store.answers).map((answer) => answer.value)];
  const notes = new Set(replies.flatMap((reply) => reply?.notes ?? []));
  for (const line of ["path", "lasso"]) {
    if (state[line].length && (state[`${line}_checksum`] ?? cells.checksum) !== cells.checksum) notes.add(moved(line));
  }
  const dismiss = (note) => (dismissed.value = [...dismissed.value, note]);
  const item = (note) =>
    html`<li><span>${note}</span><${IconButton} icon="close" label="Hide this note" onClick=${() => dismiss(note)} /></li>`;
  return html`<ul class="notes" aria-label="Notes" aria-live="polite">
    ${[...notes].filter((note) => !dismissed.value.includes(note)).map(item)}
  </ul>`;
}
