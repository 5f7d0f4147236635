// The dialogs: opening data, importing, and help.
import { FileInput, Icon, IconButton } from "./controls.js";
import { Code, Export } from "./exports.js";
import { cycleTab } from "./keys.js";
import { Notices } from "./notices.js";
import { html, useLayoutEffect, useRef, useSignal } from "./vendor.js";

const DIALOGS = {
  open: ["Open other data", Open],
  import: ["Import a path or a view", Import],
  export: ["Export", Export],
  code: ["The same in Python", Code],
  help: ["How it works", Help],
};

export function Dialog({ store }) {
  const box = useRef();
  useLayoutEffect(() => {
    box.current.showModal();
    box.current.focus();
  }, []);
  const [title, Content] = DIALOGS[store.dialog.value];
  const closeIfOutside = (event) => event.target === box.current && store.closeDialog();
  return html`<dialog
    aria-label=${title}
    tabindex="-1"
    ref=${box}
    onClose=${store.closeDialog}
    onPointerDown=${closeIfOutside}
    onKeyDown=${cycleTab}
  >
    <div>
      <header>
        <h2>${title}</h2>
        <${IconButton} icon="close" label="Close" onClick=${store.closeDialog} />
      </header>
      <${Content} store=${store} />
      <${Notices} store=${store} />
    </div>
  </dialog>`;
}

export const Welcome = ({ store }) =>
  html`<div class="welcome">
    <div>
      <span class="logo"><${Icon} name="path" /></span>
      <h1>Draw a path, see its genes</h1>
      <p>Find the genes, or any other features, that change along a line you draw on an embedding.</p>
      <${Open} store=${store} />
    </div>
  </div>`;

const megabytes = (bytes) => `${Number((bytes / 1e6).toPrecision(3))} MB`;

/** The files' bytes. */
async function readFiles(files, limit) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (size > limit) {
    throw new Error(
      `That is ${megabytes(size)}, and the limit is ${megabytes(limit)}. ` +
        "Read larger data in Python, and pass them to gpurel.explore.",
    );
  }
  return Promise.all(files.map((file) => file.arrayBuffer())).catch(() => {
    throw new Error("The file has changed or moved since you chose it. Choose it again.");
  });
}

/** A function that sends files and opens what Python makes of them, unless the form has been closed by then. */
function useUpload(store) {
  const isBusy = useSignal(false);
  const isClosed = useRef(false);
  useLayoutEffect(() => () => (isClosed.current = true), []);
  async function upload(message, files, doing) {
    store.error.value = null;
    isBusy.value = true;
    try {
      const buffers = await readFiles(files, store.host.value.max_upload_bytes);
      const reply = await store.request(message, { buffers, doing });
      if (reply && !isClosed.current) await store.open({ data: reply.data, state: reply.state });
    } catch (error) {
      if (!isClosed.current) store.error.value = error;
    }
    isBusy.value = false;
  }
  return [upload, isBusy.value];
}

function Open({ store }) {
  const [upload, isBusy] = useUpload(store);
  const openDemo = () => upload({ type: "open_demo" }, [], "Loading the demo");
  function open(event) {
    event.preventDefault();
    const files = ["embedding", "features"].map((name) => event.target.elements[name].files[0]);
    upload({ type: "open_tables", names: files.map((file) => file.name) }, files, "Reading the tables");
  }
  return html`<form class="open" onSubmit=${open}>
    <label class="card">
      <strong>Embedding table</strong>
      <span class="note">A row per cell. Columns x and y, and if you like class and desc.</span>
      <${FileInput} name="embedding" required />
    </label>
    <label class="card">
      <strong>Feature table</strong>
      <span class="note">The same rows. A column per gene, with its name on top.</span>
      <${FileInput} name="features" required />
    </label>
    <p class="note">CSV or TSV, plain or gzipped, up to ${megabytes(store.host.value.max_upload_bytes)} together.</p>
    <footer>
      <button type="button" disabled=${isBusy} onClick=${openDemo}>Try the demo: 700 blood cells</button>
      <button class="primary" disabled=${isBusy}>Open the tables</button>
    </footer>
  </form>`;
}

function Import({ store }) {
  const [upload] = useUpload(store);
  const take = (file) => upload({ type: "import", state: store.snapshot, name: file.name }, [file], "Reading the file");
  function choose({ target }) {
    if (target.files[0]) take(target.files[0]);
    target.value = "";
  }
  function submit(event) {
    event.preventDefault();
    take(new File([event.target.elements.text.value], "the pasted path"));
  }
  return html`<form onSubmit=${submit}>
    <label class="card">
      <strong>From a file</strong>
      <span class="note">A view or a path exported here, a path from SlowMoMan, or a table of x and y.</span>
      <${FileInput} onChange=${choose} />
    </label>
    <label class="card">
      <strong>Or paste it</strong>
      <textarea name="text" rows="4" required placeholder="[[7.2, 8.2], [3.5, 8.6]]  or  M0,0M112,340L118,336…" />
    </label>
    <footer><button class="primary">Import</button></footer>
  </form>`;
}

function Help() {
  return html`<dl>
    <dt>Draw a path</dt>
    <dd>
      Drag across the cells. Each gene gets a smooth curve through the cells in the shaded corridor, and is ranked by how
      much of it that explains. Hold <kbd>Shift</kbd> to add to the path. To use a pseudotime, choose it under Along.
    </dd>
    <dt>Read the table</dt>
    <dd>
      Click a gene to colour the cells by it, and tick it to plot its curve. The strip under the curves has the colours
      of the path's cells. Rest the pointer on a heading for its meaning.
    </dd>
    <dt>Select cells</dt>
    <dd>
      Lasso them, or click a group in the legend; Colour by also offers the embedding's islands. One list has the genes
      that change fastest inside, and the other those that set the cells apart.
    </dd>
    <dt>Gene relevance</dt>
    <dd>Its map shows which gene changes fastest where. Click a gene and show its arrows to see where it rises.</dd>
    <dt>Modules</dt>
    <dd>They group the genes that have a like pattern. Choose one to colour the cells by its score.</dd>
    <dt>Move around</dt>
    <dd>Scroll to zoom. Drag with the right or middle button to pan, whichever tool is on.</dd>
    <dt>Keep your work</dt>
    <dd>Each embedding and section keeps its own path and selection. To go on another day, export This view and import it then.</dd>
    <dt>Keys</dt>
    <dd>
      <kbd>D</kbd> draw, <kbd>L</kbd> lasso, <kbd>P</kbd> pan, <kbd>Ctrl+Z</kbd> undo, <kbd>Ctrl+Shift+Z</kbd> redo, and${" "}
      <kbd>Esc</kbd> close
    </dd>
  </dl>`;
}
