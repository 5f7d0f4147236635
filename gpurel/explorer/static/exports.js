// What leaves the page: files, and the code.
import { SCORING } from "./answers.js";
import { pick } from "./state.js";
import { html, useEffect, useRef, useSignal } from "./vendor.js";

/** These need no Python, so they can be saved after it has stopped. `_files.py` reads them. */
const OWN_FILES = {
  "view.json": (state) => ({ format: "gpurel-view", version: 1, state }),
  "path.json": (state, cells) => ({ ...cells.path_file, points: state.path, settings: pick(state, SCORING) }),
};

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Export({ store }) {
  async function download(file) {
    const state = store.snapshot;
    if (file in OWN_FILES) return save(file, JSON.stringify(OWN_FILES[file](state, store.cells.value)));
    const reply = await store.ask({ type: "export", file, state }, { doing: `Writing ${file}` });
    return reply && save(file, reply.content);
  }
  // `lacking` says what must be done first, if anything.
  const item = (title, note, files, lacking) =>
    html`<li>
      <p><strong>${title}</strong><span class="note">${lacking || note}</span></p>
      ${files.map(
        (file) => html`<button aria-label=${file} disabled=${Boolean(lacking)} onClick=${() => download(file)}>
            ${file.split(".")[1].toUpperCase()}
          </button>`,
      )}
    </li>`;
  const noPath = store.state.path.length < 2 && "Draw a path first";
  const failed = (answer) => answer.failure.value && "The last request failed";
  const noRanking =
    !store.ranking.value?.cells &&
    (failed(store.ranking) ?? (store.ranking.value?.problem ? "There is no ranking" : "Draw a path first"));
  const relevance = store.relevance.value;
  const noRelevance = !relevance?.rows && (failed(store.relevance) ?? relevance?.problem ?? "Compute it first");
  const noMarkers = !store.markers.value?.rows && (failed(store.markers) ?? store.markers.value?.problem ?? "Select cells first");
  return html`<ul class="exports">
    ${item("Figure", "What the page shows, with its legend", ["figure.png", "figure.svg", "figure.pdf"])}
    ${item("Ranked genes", "Every gene's score and course, and for a trend its test", ["ranking.csv"], noRanking)}
    ${item("Cells on the path", "The cells that were used, in order", ["cells.csv"], noRanking)}
    ${item("Gene relevance", "In the selection, or else in all cells shown", ["relevance.csv"], noRelevance)}
    ${item("Markers", "What sets the selection apart", ["markers.csv"], noMarkers)}
    ${item("Modules", "The genes of each", ["modules.csv"], noRelevance || store.modules.value?.problem)}
    ${item("Path", "JSON with its settings for gpurel, TXT for SlowMoMan", ["path.json", "path.txt"], noPath)}
    ${item("This view", "All that you have chosen, to import again later", ["view.json"])}
  </ul>`;
}

export function Code({ store }) {
  const code = useSignal("");
  const label = useSignal("Copy");
  const text = useRef();
  useEffect(() => {
    const asked = store.ask({ type: "code", state: store.snapshot }, { doing: "Writing the code" });
    asked.then((reply) => (code.value = reply?.code ?? ""));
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
