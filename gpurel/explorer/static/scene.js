// The embedding on its two canvases, and the gestures on it.
import { Camera } from "./camera.js";
import { drawOverlay } from "./overlay.js";
import { paletteOf } from "./palette.js";
import { Points } from "./points.js";
import { batch, effect, pointer, select, signal, zoom, zoomIdentity } from "./vendor.js";

const MIN_STEP_PIXELS = 3;
const HOVER_PIXELS = 12;
// Up to here high values are drawn in front. Among more cells, their noise would hide all the others.
const MAX_ORDERED_CELLS = 30_000;

export function createScene(store, data, stage) {
  const [below, above] = stage.querySelectorAll("canvas");
  const points = new Points(below, data.positions);
  const camera = signal(null);
  const lasso = signal(null);
  let transform = zoomIdentity;

  // A browser takes WebGL away after sleep, or when too many plots are open. Start afresh when the user returns.
  select(stage).on("pointerenter", () => points.gl.isContextLost() && store.canvasesLost.value++);

  function aim() {
    if (stage.clientWidth) camera.value = new Camera(data, stage.clientWidth, stage.clientHeight, transform);
  }
  function reportWindow() {
    const view = camera.value;
    if (view) store.window.value = [view.screenToData([0, 0]), view.screenToData([view.width, view.height])];
  }
  const resizing = new ResizeObserver(() => {
    aim();
    reportWindow();
  });
  resizing.observe(stage);

  const zooming = zoom()
    .scaleExtent([0.25, 2000])
    .filter((event) => event.type === "wheel" || event.button > 0 || store.tool.value === "pan")
    .on("zoom", (event) => {
      transform = event.transform;
      store.hover(null);
      aim();
    })
    .on("end", reportWindow);
  select(stage).call(zooming).on("dblclick.zoom", null);
  listenToPen(store, stage, camera, lasso);

  const stops = [
    effect(() => points.setCodes(store.colors.value?.codes)),
    effect(() => points.setSelection(store.relevance.value?.selected)),
    effect(() => {
      const colors = store.colors.value;
      const isOrdered = Boolean(colors?.range) && data.n_cells <= MAX_ORDERED_CELLS;
      if (colors) points.setPalette(paletteOf(colors, store.editedColors.value), isOrdered);
    }),
    effect(() => camera.value && points.setView(camera.value, store.style.value)),
    effect(() => {
      if (!camera.value) return;
      drawOverlay(above, camera.value, {
        path: store.path.value,
        cells: (store.path.value.length && store.ranking.value?.outlined) || [],
        width: store.scoring.value.width,
        region: lasso.value ?? store.region.value,
        arrows: store.arrows.value,
        marks: [store.hovered.value?.index, store.marked.value].filter(Number.isInteger),
        style: store.style.value,
      });
    }),
  ];

  return {
    camera,
    zoomBy: (factor) => select(stage).call(zooming.scaleBy, factor),
    resetView: () => select(stage).call(zooming.transform, zoomIdentity),
    snapshot() {
      points.finish();
      const picture = new OffscreenCanvas(above.width, above.height);
      [below, above].forEach((layer) => picture.getContext("2d").drawImage(layer, 0, 0));
      return picture.convertToBlob();
    },
    dispose() {
      stops.forEach((stop) => stop());
      resizing.disconnect();
      points.dispose();
    },
  };
}

/** Dragging draws the path or the lasso; otherwise the pointer describes the cell under it. */
function listenToPen(store, stage, camera, lasso) {
  let line = null; // the signal that the stroke in progress adds to
  let last = null;
  const add = (at) => (line.value = [...line.value, camera.value.screenToData((last = at))]);

  function press(event) {
    if (event.button !== 0 || !event.isPrimary || store.tool.value === "pan") return;
    stage.setPointerCapture(event.pointerId);
    const drawing = store.tool.value === "draw";
    line = drawing ? store.path : lasso;
    store.hover(null);
    batch(() => {
      store.remember();
      store.drawing.value = drawing;
      store.tab.value = drawing ? "path" : "relevance";
      if (!drawing || !event.shiftKey) line.value = [];
      add(pointer(event, stage));
    });
  }
  function move(event) {
    const at = pointer(event, stage);
    if (line) {
      if (Math.hypot(at[0] - last[0], at[1] - last[1]) >= MIN_STEP_PIXELS) add(at);
    } else if (!event.buttons && camera.value) {
      store.hover(camera.value.screenToData(at), HOVER_PIXELS * camera.value.pixel);
    }
  }
  function lift() {
    batch(() => {
      if (line === lasso) store.region.value = lasso.value.length > 2 ? lasso.value : [];
      store.drawing.value = false;
      line = lasso.value = null;
    });
  }
  select(stage)
    .on("pointerdown", press)
    .on("pointermove", move)
    .on("pointerup pointercancel", lift)
    .on("pointerleave", () => store.hover(null))
    .on("contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
}
