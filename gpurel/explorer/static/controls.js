// Small parts that the panels share.
import { html, useLayoutEffect, useRef } from "./vendor.js";

const ICONS = {
  draw: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  lasso:
    "M7 15c-2-1-3.5-2.7-3.5-4.7C3.5 7 7.3 4.5 12 4.5s8.5 2.5 8.5 5.8S16.7 16 12 16c-1.8 0-3.6-.3-5-1zm0 0c2 2 1 4.5-2 5",
  pan: "M12 3v18M3 12h18M9.5 5.5L12 3l2.5 2.5M9.5 18.5L12 21l2.5-2.5M5.5 9.5L3 12l2.5 2.5M18.5 9.5L21 12l-2.5 2.5",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 010 10h-2",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 000 10h2",
  clear: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  close: "M6 6l12 12M18 6L6 18",
  path: "M4 17c5 0 3-10 8-10s3 7 8 6",
};

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

export const IconButton = ({ icon, label, ...rest }) =>
  html`<button type="button" aria-label=${label} title=${label} ...${rest}><${Icon} name=${icon} /></button>`;

export const Field = ({ label, title, children }) =>
  html`<label class="field" title=${title}><span>${label}</span>${children}</label>`;

/** `options` are pairs of a value and its text. The menu shows a choice only once `value` has become it. */
export function Select({ label, title, value, options, onChange }) {
  const chosen = options.findIndex(([option]) => option === value);
  function choose({ target }) {
    const [option] = options[target.value];
    target.value = chosen;
    onChange(option);
  }
  return html`<${Field} label=${label} title=${title}>
    <select aria-label=${label} value=${chosen} onChange=${choose}>
      ${options.map(([, text], i) => html`<option value=${i}>${text}</option>`)}
    </select>
  <//>`;
}

/** Shows `value` except while the user types. An empty entry is null; one against the limits goes to `onRefuse`. */
export function NumberField({ label, title, value, onChange, onRefuse, ...limits }) {
  // Uncontrolled, so that a render while the user types does not undo the typing.
  const input = useRef();
  const text = String(value ?? "");
  const reset = () => void (input.current.value = text);
  useLayoutEffect(reset, [text]);
  function commit({ target }) {
    const [isValid, entry] = [target.validity.valid, target.value === "" ? null : target.valueAsNumber];
    reset();
    if (!isValid) onRefuse();
    else if (entry !== value) onChange(entry);
  }
  // Ctrl+Z takes back what is being typed. With nothing typed, it is the explorer's Undo.
  function undoTyping(event) {
    if (!(event.ctrlKey || event.metaKey) || event.key !== "z" || event.target.value === text) return;
    event.preventDefault();
    reset();
  }
  return html`<${Field} label=${label} title=${title}>
    <input type="number" ref=${input} onChange=${commit} onBlur=${commit} onKeyDown=${undoTyping} ...${limits} />
  <//>`;
}

/** Forgets its file as the chooser opens, since browsers ignore a second choice of the same name. */
export const FileInput = (rest) =>
  html`<input type="file" onClick=${({ target }) => void (target.value = "")} ...${rest} />`;

export const Checkbox = ({ label, title, checked, onChange }) =>
  html`<label class="check" title=${title}>
    <input type="checkbox" checked=${checked} onChange=${(event) => onChange(event.target.checked)} />${label}
  </label>`;

export const Empty = ({ icon, title, children }) =>
  html`<div class="empty"><${Icon} name=${icon} /><strong>${title}</strong>${children}</div>`;
