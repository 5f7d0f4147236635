// The embedding with its tools, hint and tooltip.
import { Icon, IconButton } from "./controls.js";
import { formatNumber } from "./palette.js";
import { createScene } from "./scene.js";
import { html, useLayoutEffect, useRef, useSignal } from "./vendor.js";

export const TOOLS = {
  draw: { name: "Draw", key: "d", hint: "Drag across the cells to draw a path · Shift adds to it" },
  lasso: { name: "Lasso", key: "l", hint: "Drag around some cells to see the genes that matter there" },
  pan: { name: "Pan", key: "p", hint: "Drag to move the view" },
};

export function Plot({ store, data }) {
  const stage = useRef();
  const scene = useSignal(null);
  useLayoutEffect(() => {
    try {
      scene.value = createScene(store, data, stage.current);
    } catch (error) {
      store.error.value = error.message;
      return undefined;
    }
    store.snapshot = scene.value.snapshot;
    return scene.value.dispose;
  }, []);

  const tool = store.tool.value;
  return html`<div class="plot">
    <div class="stage" data-tool=${tool} ref=${stage} role="img" aria-label="The cells in the embedding">
      <canvas /><canvas />
    </div>
    <${Tools} store=${store} />
    <div class="group zoom">
      <${IconButton} icon="plus" label="Zoom in" onClick=${() => scene.value.zoomBy(1.5)} />
      <${IconButton} icon="minus" label="Zoom out" onClick=${() => scene.value.zoomBy(1 / 1.5)} />
      <${IconButton} icon="fit" label="Show all cells" onClick=${() => scene.value.resetView()} />
    </div>
    <p class="hint">${TOOLS[tool].hint} · Scroll to zoom</p>
    ${scene.value && html`<${Tooltip} store=${store} camera=${scene.value.camera} />`}
  </div>`;
}

function Tools({ store }) {
  const isBlank = !store.path.value.length && !store.region.value.length;
  return html`<div class="tools">
    <div class="group">
      ${Object.entries(TOOLS).map(
        ([tool, { name, key }]) =>
          html`<button
            aria-pressed=${store.tool.value === tool}
            title="${name} (${key.toUpperCase()})"
            onClick=${() => (store.tool.value = tool)}
          >
            <${Icon} name=${tool} />${name}
          </button>`,
      )}
    </div>
    <div class="group">
      <${IconButton} icon="undo" label="Undo" disabled=${!store.history.value.length} onClick=${store.undo} />
      <${IconButton} icon="clear" label="Clear the path and the lasso" disabled=${isBlank} onClick=${store.clear} />
    </div>
  </div>`;
}

function Tooltip({ store, camera }) {
  const cell = store.hovered.value;
  if (!cell || !camera.value) return null;
  const { width, height } = camera.value;
  const [x, y] = camera.value.cellToScreen(cell.index);
  const away = (at, side) => (at > side / 2 ? "calc(-100% - 12px)" : "12px");
  const colors = store.colors.value;
  const mapped = store.coloring.value.map && colors?.names?.[colors.codes[cell.index]];
  const facts = mapped ? [...cell.facts, ["Most relevant", mapped]] : cell.facts;
  const place = { left: `${x}px`, top: `${y}px`, translate: `${away(x, width)} ${away(y, height)}` };
  const text = (value) => (typeof value === "number" ? formatNumber(value) : value);
  return html`<div role="tooltip" style=${place}>
    <strong>${cell.name}</strong>
    ${facts.map(([name, value]) => html`<div><span>${name}</span> ${text(value)}</div>`)}
  </div>`;
}
