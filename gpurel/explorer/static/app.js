// The explorer's layout. Both hosts start here.
import { Icon, Select } from "./controls.js";
import { Dialog, Welcome } from "./dialogs.js";
import { Genes } from "./genes.js";
import { keepFocus, pressKey } from "./keys.js";
import { Legend } from "./legend.js";
import { Notices } from "./notices.js";
import { formatCount } from "./palette.js";
import { Plot } from "./plot.js";
import { Profiles } from "./profiles.js";
import { Store } from "./store.js";
import { html, render, useLayoutEffect, useRef } from "./vendor.js";

const MENU = { open: "Open", import: "Import", export: "Export", code: "Code", help: "Help" };

/** Show the explorer in `element`. `host` is what a `Store` takes, and `saved` what it last gave the host to keep. */
export function mount(element, host, saved) {
  const store = new Store(host);
  render(html`<${App} store=${store} />`, element);
  store.start(saved);
  return {
    store,
    unmount() {
      render(null, element);
      store.dispose();
    },
  };
}

function App({ store }) {
  const [cells, host, dialog] = [store.cells.value, store.host.value, store.dialog.value];
  const root = useRef();
  useLayoutEffect(() => {
    const stop = keepFocus(root.current);
    if (root.current.parentElement === document.body) root.current.focus();
    return stop;
  }, []);
  return html`<div
    class="gpurel"
    ref=${root}
    tabindex="-1"
    style=${host?.height ? { height: `${host.height}px` } : {}}
    onKeyDown=${(event) => pressKey(store, event)}
  >
    ${
      cells
        ? html`<${Header} store=${store} />
          <main inert=${store.isLoading.value}>
            <${Plot} key="${cells.serial} ${store.canvasesLost.value}" store=${store} cells=${cells} />
            <${Legend} store=${store} />
            <${Profiles} store=${store} />
            <${Genes} store=${store} />
          </main>`
        : host && html`<${Welcome} store=${store} />`
    }
    ${dialog ? html`<${Dialog} key=${dialog} store=${store} />` : html`<${Notices} store=${store} />`}
  </div>`;
}

function Header({ store }) {
  const { name, n_cells, n_genes, bases, sections } = store.cells.value;
  const { basis, dims, section } = store.state;
  const columns = bases.find((other) => other.key === basis)?.dims ?? [];
  // Choosing the other axis's dimension swaps the two.
  const setDim = (axis) => (dim) =>
    store.moveTo({ dims: dims.includes(dim) ? dims.toReversed() : dims.with(axis, dim) });
  const chooseDim = (label, axis) =>
    html`<${Select} label=${label} value=${dims[axis]} options=${columns} onChange=${setDim(axis)} />`;
  const button = ([dialog, label]) => html`<button onClick=${() => store.openDialog(dialog)}>${label}</button>`;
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
      onChange=${(key) => store.moveTo({ basis: key })}
    />
    ${columns.length > 2 && ["x", "y"].map(chooseDim)}
    ${
      sections.length > 0 &&
      html`<${Select}
        label="Section"
        value=${section}
        options=${[[null, `All ${sections.length}`], ...sections.map((name) => [name, name])]}
        onChange=${(name) => store.moveTo({ section: name })}
      />`
    }
    <nav>${Object.entries(MENU).map(button)}</nav>
  </header>`;
}
