// The embedding on its two canvases, and the gestures on it.
import { hasSelection } from "./answers.js";
import { Camera } from "./camera.js";
import { Overlay } from "./overlay.js";
import { paletteOf } from "./palette.js";
import { Points } from "./points.js";
import { batch, effect, pointer, select, signal, zoom, zoomIdentity } from "./vendor.js";

const MIN_STEP_PIXELS = 3;
const HOVER_PIXELS = 12;
const CLICK_PIXELS = 12; // A lasso that stays this near its start is a click that slipped.
const ZOOM_RANGE = [0.25, 2000];
// Up to here high values are drawn in front. Among more cells, their noise would hide all the others.
const MAX_ORDERED_CELLS = 30_000;

export function createScene(store, cells, stage) {
  const { state } = store;
  const [below, above] = stage.querySelectorAll("canvas");
  const points = new Points(below, cells.positions);
  const overlay = new Overlay(above);
  const camera = signal(null);
  const size = signal(null);
  // A gesture's window and lasso enter the state when it ends.
  const movingWindow = signal(null);
  const openLasso = signal(null);

  // A browser takes WebGL away after sleep, or when too many plots are open. Start afresh when the user returns.
  select(stage).on("pointerenter", () => points.gl.isContextLost() && store.canvasesLost.value++);
  const resizing = new ResizeObserver(() => stage.clientWidth && (size.value = [stage.clientWidth, stage.clientHeight]));
  resizing.observe(stage);
  const zooming = listenToZoom(store, stage, camera, movingWindow);
  listenToPen(store, stage, camera, openLasso);

  const stops = [
    effect(() => {
      camera.value = size.value && new Camera(cells, ...size.value, movingWindow.value ?? state.window);
    }),
    effect(() => points.setCodes(store.colors.value?.codes)),
    // Under a colour scale, a paled cell would read as a low one.
    effect(() => points.setSelection(store.colors.value?.range ? undefined : store.relevance.value?.selected)),
    effect(() => {
      const colors = store.colors.value;
      const isOrdered = Boolean(colors?.range) && cells.n_cells <= MAX_ORDERED_CELLS;
      if (colors) points.setPalette(paletteOf(colors, state.edited_colors), isOrdered);
    }),
    effect(() => {
      if (camera.value) points.setView(camera.value, state.point_size, state.opacity);
    }),
    effect(() => {
      if (!camera.value) return;
      const path = state.pseudotime === null ? state.path : [];
      const ranking = (path.length || state.pseudotime !== null) && store.ranking.value;
      overlay.show(camera.value, {
        sections: cells.laid_out,
        path,
        cells: (state.outline && ranking?.outlined) || [],
        corridor: ranking?.corridor || [],
        lasso: openLasso.value ?? state.lasso,
        arrows: store.arrows.value,
        marks: [store.hovered.value?.index, store.marked.value].filter(Number.isInteger),
        pointSize: state.point_size,
        lineWidth: state.line_width,
      });
    }),
  ];

  return {
    camera,
    zoomBy: (factor) => select(stage).call(zooming.scaleBy, factor),
    dispose() {
      stops.forEach((stop) => stop());
      zooming.on("zoom end", null);
      resizing.disconnect();
      overlay.dispose();
      points.dispose();
    },
  };
}

/** Only the steps of d3-zoom's transform are used, so that the state alone says what is in view. */
function listenToZoom(store, stage, camera, movingWindow) {
  let last = zoomIdentity;
  const zooming = zoom()
    .filter((event) => event.type === "wheel" || event.button > 0 || store.state.tool === "pan")
    .on("zoom", ({ transform }) => {
      const before = last;
      last = transform;
      store.hover(null);
      movingWindow.value = camera.value.windowAt((corner) => before.apply(transform.invert(corner)));
    })
    .on("end", () =>
      batch(() => {
        if (movingWindow.value) store.set({ window: movingWindow.value });
        movingWindow.value = null;
      }),
    );
  camera.subscribe((now) => now && zooming.scaleExtent(ZOOM_RANGE.map((end) => (last.k * end) / now.zoom)));
  select(stage).call(zooming).on("dblclick.zoom", null);
  return zooming;
}

/** Dragging draws the path or the lasso; otherwise the pointer describes the cell under it. */
function listenToPen(store, stage, camera, openLasso) {
  const { state } = store;
  let stroke = null; // the places on the screen of the one in progress
  let firstPoint = null; // of a path that replaces the present one as soon as the pointer moves
  const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);

  function press(event) {
    if (event.button !== 0 || !event.isPrimary || state.tool === "pan") return;
    if (state.tool === "draw" && store.cells.value.laid_out.length) return openSection(event);
    stage.setPointerCapture(event.pointerId);
    store.hover(null);
    stroke = [pointer(event, stage)];
    const point = camera.value.screenToData(stroke[0]);
    const kept = event.shiftKey && state.pseudotime === null ? state.path : [];
    batch(() => {
      store.isDrawing.value = state.tool;
      if (state.tool === "lasso") openLasso.value = [point];
      else if (kept.length || state.path.length < 2) startPath([...kept, point], kept.length ? state.path_checksum : undefined);
      else firstPoint = point; // A click that never moves must not cost the path.
    });
  }
  function startPath(path, path_checksum = store.cells.value.checksum) {
    firstPoint = null;
    store.change({ path, pseudotime: null, tab: "path", path_checksum });
  }
  function openSection(event) {
    const point = camera.value.screenToData(pointer(event, stage));
    const nearer = (one, other) => (distance(point, other.middle) < distance(point, one.middle) ? other : one);
    store.moveTo({ section: store.cells.value.laid_out.reduce(nearer).name });
  }
  function move(event) {
    const at = pointer(event, stage);
    if (!stroke) {
      if (!event.buttons && camera.value) store.hover(camera.value.screenToData(at), HOVER_PIXELS * camera.value.pixel);
    } else if (distance(stroke.at(-1), at) >= MIN_STEP_PIXELS) {
      stroke.push(at);
      const point = camera.value.screenToData(at);
      if (openLasso.value) openLasso.value = [...openLasso.value, point];
      else if (firstPoint) startPath([firstPoint, point]);
      else store.set({ path: [...state.path, point] });
    }
  }
  function closeLasso() {
    const isClick = stroke.length < 3 || stroke.every((at) => distance(stroke[0], at) < CLICK_PIXELS);
    if (!isClick) store.select({ lasso: openLasso.value, lasso_checksum: store.cells.value.checksum });
    else if (hasSelection(state)) store.select({});
  }
  function lift() {
    if (!stroke) return;
    batch(() => {
      if (openLasso.value) closeLasso();
      stroke = firstPoint = openLasso.value = null;
    });
    store.liftPen();
  }
  select(stage)
    .on("pointerdown", press)
    .on("pointermove", move)
    .on("pointerrawupdate", (event) => stroke && move(event)) // Where there is one, it comes up to a frame sooner.
    .on("pointerup pointercancel", lift)
    .on("pointerleave", () => store.hover(null))
    .on("contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
}
