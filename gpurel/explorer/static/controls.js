// Small parts that the panels share.
import { html, useLayoutEffect, useRef } from "./vendor.js";

const ICONS = {
  draw: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  lasso:
    "M7 15c-2-1-3.5-2.7-3.5-4.7C3.5 7 7.3 4.5 12 4.5s8.5 2.5 8.5 5.8S16.7 16 12 16c-1.8 0-3.6-.3-5-1zm0 0c2 2 1 4.5-2 5",
  pan: "M12 3v18M3 12h18M9.5 5.5L12 3l2.5 2.5M9.5 18.5L12 21l2.5-2.5M5.5 9.5L3 12l2.5 2.5M18.5 9.5L21 12l-2.5 2.5",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 010 10h-2",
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

/** `options` are pairs of a value and its text. */
export function Select({ label, title, value, options, onChange }) {
  const chosen = options.findIndex(([option]) => option === value);
  return html`<${Field} label=${label} title=${title}>
    <select aria-label=${label} value=${chosen} onChange=${(event) => onChange(options[event.target.value][0])}>
      ${options.map(([, text], i) => html`<option value=${i}>${text}</option>`)}
    </select>
  <//>`;
}

/** Passes on valid entries only; an empty one is null. */
export function NumberField({ label, title, value, onChange, ...limits }) {
  const commit = ({ target }) => target.reportValidity() && onChange(target.value === "" ? null : target.valueAsNumber);
  // Uncontrolled, so that a render while the user types does not undo the typing.
  const input = useRef();
  useLayoutEffect(() => {
    input.current.value = value ?? "";
  }, [value]);
  return html`<${Field} label=${label} title=${title}>
    <input type="number" ref=${input} onChange=${commit} ...${limits} />
  <//>`;
}

export const Checkbox = ({ label, title, checked, onChange }) =>
  html`<label class="check" title=${title}>
    <input type="checkbox" checked=${checked} onChange=${(event) => onChange(event.target.checked)} />${label}
  </label>`;

export const Empty = ({ icon, title, children }) =>
  html`<div class="empty"><${Icon} name=${icon} /><strong>${title}</strong>${children}</div>`;
