// The explorer's layout. Both hosts start here.
import { Icon, IconButton, Select } from "./controls.js";
import { Dialog, Welcome } from "./dialogs.js";
import { Genes } from "./genes.js";
import { Legend } from "./legend.js";
import { formatCount } from "./palette.js";
import { Plot, TOOLS } from "./plot.js";
import { Profiles } from "./profiles.js";
import { createStore } from "./store.js";
import { html, render, useLayoutEffect, useRef } from "./vendor.js";

const MENU = { open: "Open", import: "Import path", export: "Export", code: "Code", help: "Help" };

/** Show the explorer in `element`. `send(message, buffers)` resolves to Python's `{message, buffers}`. */
export function mount(element, send) {
  const store = createStore(send);
  render(html`<${App} store=${store} />`, element);
  store.refresh();
  return {
    refresh: store.refresh,
    unmount() {
      render(null, element);
      store.dispose();
    },
  };
}

function App({ store }) {
  const { data, host, dialog } = store;
  const root = useRef();
  // Keys go to the explorer from the start on its own page, and after a dialog in a notebook too.
  useLayoutEffect(() => {
    if (dialog.value) return () => root.current?.focus({ preventScroll: true });
    if (root.current.parentElement === document.body) root.current.focus();
    return undefined;
  }, [dialog.value]);
  return html`<div
    class="gpurel"
    ref=${root}
    tabindex="-1"
    data-lm-suppress-shortcuts="true"
    style=${host.value?.height ? { height: `${host.value.height}px` } : {}}
    onKeyDown=${(event) => pressKey(store, event)}
  >
    ${
      data.value
        ? html`<${Header} store=${store} />
          <main inert=${Boolean(dialog.value)}>
            <${Plot} key="${data.value.revision} ${store.canvasesLost.value}" store=${store} data=${data.value} />
            <${Legend} store=${store} />
            <${Profiles} store=${store} />
            <${Genes} store=${store} />
          </main>`
        : host.value && html`<${Welcome} store=${store} />`
    }
    ${dialog.value && html`<${Dialog} key=${dialog.value} store=${store} />`}
    <${Notices} store=${store} />
  </div>`;
}

function Header({ store }) {
  const { name, n_cells, n_genes, bases, basis, dims } = store.data.value;
  const embed = (choice) => store.load({ type: "embed", ...choice }, { doing: "Loading the embedding" });
  const columns = bases.find((other) => other.key === basis).dims;
  // Choosing the other axis's dimension swaps the two.
  const setDim = (axis) => (dim) =>
    embed({ basis, dims: dims.includes(dim) ? dims.toReversed() : dims.with(axis, dim) });
  const chooseDim = (label, axis) =>
    html`<${Select} label=${label} value=${dims[axis]} options=${columns} onChange=${setDim(axis)} />`;
  const button = ([dialog, label]) => html`<button onClick=${() => (store.dialog.value = dialog)}>${label}</button>`;
  return html`<header>
    <span class="logo"><${Icon} name="path" /></span>
    <p class="title">
      <strong title=${name}>${name}</strong>
      <span class="note">${formatCount(n_cells)} cells × ${formatCount(n_genes)} genes</span>
    </p>
    <${Select}
      label="Embedding"
      value=${basis}
      options=${bases.map(({ key, name }) => [key, name])}
      onChange=${(key) => embed({ basis: key })}
    />
    ${columns.length > 2 && ["x", "y"].map(chooseDim)}
    <nav>${Object.entries(MENU).map(button)}</nav>
  </header>`;
}

function Notices({ store }) {
  const tasks = store.pending.value;
  const doing = tasks.find((task) => task.doing)?.doing;
  return html`<div class="notices" aria-busy=${tasks.length > 0}>
    ${doing && html`<p class="busy" key=${doing}><i />${doing}…</p>`}
    ${
      store.error.value &&
      html`<p role="alert">
        <span>${store.error.value}</span>
        <${IconButton} icon="close" label="Dismiss" onClick=${() => (store.error.value = "")} />
      </p>`
    }
  </div>`;
}

function pressKey(store, event) {
  const key = event.key?.toLowerCase();
  if (key === "escape") {
    store.dialog.value = null;
    store.error.value = "";
  }
  if (store.dialog.value || event.target.matches("select, textarea, [type=search], [type=number]")) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "z" && !event.shiftKey) {
      event.preventDefault();
      store.undo();
    }
    return;
  }
  store.tool.value = Object.keys(TOOLS).find((tool) => TOOLS[tool].key === key) ?? store.tool.value;
}
