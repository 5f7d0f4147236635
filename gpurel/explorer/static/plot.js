// The embedding with its tools, hint and tooltip.
import { hasSelection } from "./answers.js";
import { Icon, IconButton } from "./controls.js";
import { formatNumber } from "./palette.js";
import { createScene } from "./scene.js";
import { html, useLayoutEffect, useRef, useSignal } from "./vendor.js";

export const TOOLS = {
  draw: { name: "Draw", key: "d", hint: "Drag to draw a path · Shift adds to it" },
  lasso: { name: "Lasso", key: "l", hint: "Drag around cells for their genes" },
  pan: { name: "Pan", key: "p", hint: "Drag to move the view" },
};

export function Plot({ store, cells }) {
  const stage = useRef();
  const scene = useSignal(null);
  useLayoutEffect(() => {
    try {
      scene.value = createScene(store, cells, stage.current);
    } catch (error) {
      store.error.value = error;
      return undefined;
    }
    return scene.value.dispose;
  }, []);

  const { tool } = store.state;
  const hint = tool === "draw" && cells.laid_out.length ? "Click a section to draw on it" : TOOLS[tool].hint;
  return html`<div class="plot">
    <div class="stage" data-tool=${tool} ref=${stage} role="img" aria-label="The cells in the embedding">
      <canvas /><canvas />
    </div>
    <${Tools} store=${store} />
    <div class="group zoom">
      <${IconButton} icon="plus" label="Zoom in" onClick=${() => scene.value.zoomBy(1.5)} />
      <${IconButton} icon="minus" label="Zoom out" onClick=${() => scene.value.zoomBy(1 / 1.5)} />
      <${IconButton} icon="fit" label="Show all cells" onClick=${() => store.set({ window: null })} />
    </div>
    <p class="hint">${hint}<span> · Scroll to zoom</span></p>
    ${scene.value && html`<${Tooltip} store=${store} camera=${scene.value.camera} />`}
  </div>`;
}

function Tools({ store }) {
  const { state } = store;
  const isBlank = !state.path.length && !hasSelection(state);
  const clear = () => store.select({ path: [] });
  return html`<div class="tools">
    <div class="group">
      ${Object.entries(TOOLS).map(
        ([tool, { name, key }]) =>
          html`<button
            aria-pressed=${state.tool === tool}
            title="${name} (${key.toUpperCase()})"
            onClick=${() => store.set({ tool })}
          >
            <${Icon} name=${tool} /><span>${name}</span>
          </button>`,
      )}
    </div>
    <div class="group">
      <${IconButton} icon="undo" label="Undo" disabled=${!store.canUndo} onClick=${store.undo} />
      <${IconButton} icon="redo" label="Redo" disabled=${!store.canRedo} onClick=${store.redo} />
      <${IconButton} icon="clear" label="Clear the path and the selection" disabled=${isBlank} onClick=${clear} />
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
  const mapped = store.state.color_by === "map" && colors?.names?.[colors.codes[cell.index]];
  const facts = mapped ? [...cell.facts, [colors.title, mapped]] : cell.facts;
  const place = { left: `${x}px`, top: `${y}px`, translate: `${away(x, width)} ${away(y, height)}` };
  const text = (value) => (typeof value === "number" ? formatNumber(value) : value);
  return html`<div role="tooltip" style=${place}>
    <strong>${cell.name}</strong>
    ${facts.map(([name, value]) => html`<div><span>${name}</span> ${text(value)}</div>`)}
  </div>`;
}
