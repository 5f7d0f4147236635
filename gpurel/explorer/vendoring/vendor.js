// All that the explorer takes from other libraries.
import "uplot/dist/uPlot.min.css";

export { batch, effect, signal, untracked, useSignal } from "@preact/signals";
export { pointer, select } from "d3-selection";
export { zoom, zoomIdentity } from "d3-zoom";
export { html, render } from "htm/preact";
export { useEffect, useLayoutEffect, useRef } from "preact/hooks";
export { createBufferFromTypedArray, createProgramInfo, createTexture, setAttributes, setUniforms } from "twgl.js";
export { default as uPlot } from "uplot";
