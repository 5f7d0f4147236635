// Opening data, moving paths and results in and out, the code, and help.
import { Icon, IconButton } from "./controls.js";
import { paletteOf } from "./palette.js";
import { html, useEffect, useRef, useSignal } from "./vendor.js";

const DIALOGS = {
  open: ["Open other data", Open],
  import: ["Import a path", Import],
  export: ["Export", Export],
  code: ["The same in Python", Code],
  help: ["How it works", Help],
};

export function Dialog({ store }) {
  const box = useRef();
  useEffect(() => box.current.focus(), []);
  const [title, Content] = DIALOGS[store.dialog.value];
  const close = () => (store.dialog.value = null);
  return html`<div class="backdrop" onClick=${(event) => event.target === event.currentTarget && close()}>
    <div role="dialog" aria-label=${title} tabindex="-1" ref=${box}>
      <header>
        <h2>${title}</h2>
        <${IconButton} icon="close" label="Close" onClick=${close} />
      </header>
      <${Content} store=${store} />
    </div>
  </div>`;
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

/** The files' bytes, or null if they are too large to send or cannot be read. */
async function readFiles(store, files) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  const limit = store.host.value.max_upload_bytes;
  store.error.value = "";
  try {
    if (size <= limit) return await Promise.all(files.map((file) => file.arrayBuffer()));
    store.error.value =
      `That is ${megabytes(size)}, and the limit is ${megabytes(limit)}. ` +
      "Read larger data in Python, and pass them to gpurel.explore.";
  } catch {
    store.error.value = "The file has changed or moved since you chose it. Choose it again.";
  }
  return null;
}

function Open({ store }) {
  const isBusy = store.pending.value.some(({ doing }) => doing);
  const openDemo = () => store.load({ type: "open_demo" }, { doing: "Loading the demo" });
  async function open(event) {
    event.preventDefault();
    const files = ["embedding", "features"].map((name) => event.target.elements[name].files[0]);
    const buffers = await readFiles(store, files);
    const names = files.map((file) => file.name);
    if (buffers) store.load({ type: "open_tables", names }, { buffers, doing: "Reading the tables" });
  }
  return html`<form class="open" onSubmit=${open}>
    <label class="card">
      <strong>Embedding table</strong>
      <span class="note">A row per cell. Columns x and y, and if you like class and desc.</span>
      <input type="file" name="embedding" required />
    </label>
    <label class="card">
      <strong>Feature table</strong>
      <span class="note">The same rows. A column per gene, with its name on top.</span>
      <input type="file" name="features" required />
    </label>
    <p class="note">CSV or TSV, plain or gzipped, up to ${megabytes(store.host.value.max_upload_bytes)} together.</p>
    <footer>
      <button type="button" disabled=${isBusy} onClick=${openDemo}>Try the demo: 700 blood cells</button>
      <button class="primary" disabled=${isBusy}>Open the tables</button>
    </footer>
  </form>`;
}

function Import({ store }) {
  async function take(file) {
    const buffers = await readFiles(store, [file]);
    const reply =
      buffers && (await store.ask({ type: "import_path", name: file.name }, { buffers, doing: "Reading the path" }));
    if (!reply) return;
    store.remember();
    store.path.value = reply.path;
    store.tab.value = "path";
    store.dialog.value = null;
  }
  function submit(event) {
    event.preventDefault();
    take(new File([event.target.elements.text.value], "the pasted path"));
  }
  return html`<form onSubmit=${submit}>
    <label class="card">
      <strong>From a file</strong>
      <span class="note">A path exported here or by SlowMoMan, or a table with the columns x and y.</span>
      <input type="file" onChange=${({ target }) => target.files[0] && take(target.files[0])} />
    </label>
    <label class="card">
      <strong>Or paste it</strong>
      <textarea name="text" rows="4" required placeholder="M0,0M112,340L118,336…" />
    </label>
    <footer><button class="primary">Import</button></footer>
  </form>`;
}

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Export({ store }) {
  async function download(file) {
    const plotted = store.ranking.value?.plotted?.map(({ gene }) => gene) ?? [];
    const colors = store.colors.value;
    const palette = colors?.names ? paletteOf(colors, store.editedColors.value) : null;
    const message = {
      type: "export",
      file,
      pen: store.pen(),
      region: store.region.value,
      plotted,
      coloring: store.coloring.value,
      palette,
    };
    const reply = await store.ask(message, { doing: `Writing ${file}` });
    if (reply) save(file, new Blob([reply.content]));
  }
  const isRanked = Boolean(store.ranking.value?.cells);
  const hasRelevance = Boolean(store.relevance.value?.rows);
  const item = (title, note, isReady, files, write = download) =>
    html`<li>
      <p><strong>${title}</strong><span class="note">${note}</span></p>
      ${files.map(
        (file) => html`<button aria-label=${file} disabled=${!isReady} onClick=${() => write(file)}>
            ${file.split(".")[1].toUpperCase()}
          </button>`,
      )}
    </li>`;
  const saveView = async (file) => save(file, await store.snapshot());
  const figures = ["figure.png", "figure.svg", "figure.pdf"];
  const relevanceNote = hasRelevance ? "In the lasso, or else in all cells" : "Compute it first";
  const ifRanked = (note) => (isRanked ? note : "Draw a path first");
  return html`<ul class="exports">
    ${item("Ranked genes", ifRanked("Every gene's score, trend and peak"), isRanked, ["ranking.csv"])}
    ${item("Figure", ifRanked("The path on the cells, and the plotted genes"), isRanked, figures)}
    ${item("Path", ifRanked("JSON for gpurel, TXT for SlowMoMan"), isRanked, ["path.json", "path.txt"])}
    ${item("Cells on the path", ifRanked("The cells that were used, in order"), isRanked, ["cells.csv"])}
    ${item("Gene relevance", relevanceNote, hasRelevance, ["relevance.csv"])}
    ${item("This view", "The embedding just as it looks now", true, ["view.png"], saveView)}
  </ul>`;
}

function Code({ store }) {
  const code = useSignal("");
  const label = useSignal("Copy");
  const text = useRef();
  useEffect(() => {
    store
      .ask({ type: "code", pen: store.pen(), region: store.region.value })
      .then((reply) => (code.value = reply?.code ?? ""));
  }, []);
  async function copy() {
    getSelection().selectAllChildren(text.current);
    try {
      await navigator.clipboard.writeText(code.value);
      label.value = "Copied";
    } catch {
      label.value = "Press Ctrl+C"; // Browsers keep the clipboard from pages that come over plain HTTP.
    }
  }
  return html`<pre ref=${text}>${code.value}</pre>
    <footer><button class="primary" onClick=${copy}>${label.value}</button></footer>`;
}

function Help() {
  return html`<dl>
    <dt>Draw a path</dt>
    <dd>
      Drag across the cells. The path takes the cell nearest to each of its points (outlined), and genes are ranked by
      how slowly they change from cell to cell. Hold <kbd>Shift</kbd> to add to it; Shift-clicks make straight legs.
    </dd>
    <dt>Read the table</dt>
    <dd>
      Click a gene to colour the cells by it, and tick it to plot it along the path. The strip under the plot has the
      colours of the path's cells. If the curves are noisy, set a Width to average the cells around the path.
    </dd>
    <dt>Gene relevance</dt>
    <dd>
      It needs no path: a gene is relevant in the cells where it changes fastest. Lasso a region for its own genes,
      show the map of which gene leads where, or click a gene and show its arrows.
    </dd>
    <dt>Move around</dt>
    <dd>Scroll to zoom. Drag with the right or middle button to pan, whichever tool is on.</dd>
    <dt>Keys</dt>
    <dd><kbd>D</kbd> draw, <kbd>L</kbd> lasso, <kbd>P</kbd> pan, <kbd>Ctrl+Z</kbd> undo, <kbd>Esc</kbd> close</dd>
  </dl>`;
}
