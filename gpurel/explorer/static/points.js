// The cells, in WebGL. They are kept in random order, so any first few are a fair sample: a frame draws as many as
// it has time for, and the following frames add the rest. That keeps gestures fluid on any renderer.
import { NO_COLOR, rgba } from "./palette.js";
import { createBufferFromTypedArray, createProgramInfo, createTexture, setAttributes, setUniforms } from "./vendor.js";

const PALETTE_WIDTH = 256;
const FRAME_MS = 20;
const MIN_BATCH = 10_000;
const SETTLE_MS = 100; // of stillness, before the rest is drawn
const FILL_BATCHES = 4; // in a frame, once the view is still

const VERTEX = `#version 300 es
in vec2 position;
in float code, selected;
uniform vec2 scale, shift;
uniform float size, opacity, depthPerCode;
uniform sampler2D palette;
flat out vec4 color;
void main() {
  int entry = int(code) + 1;
  color = texelFetch(palette, ivec2(entry % ${PALETTE_WIDTH}, entry / ${PALETTE_WIDTH}), 0);
  color = vec4(mix(vec3(0.95), color.rgb, 0.25 + 0.75 * selected), opacity);
  gl_Position = vec4(position * scale + shift, code < 0.0 ? 0.9 : -code * depthPerCode, 1.0);
  gl_PointSize = size + 1.0;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
uniform float size;
flat in vec4 color;
out vec4 pixel;
void main() {
  float cover = min(1.0, (0.5 - length(gl_PointCoord - 0.5)) * (size + 1.0));
  if (cover < 0.2) discard;
  pixel = vec4(color.rgb, color.a * cover);
}`;

export class Points {
  #buffers = {};
  #drawn = 0;
  #batch = 5 * MIN_BATCH;

  constructor(canvas, positions) {
    const gl = canvas.getContext("webgl2", { antialias: false, alpha: false, preserveDrawingBuffer: true });
    if (!gl) throw new Error("This browser has no WebGL 2. Turn on graphics acceleration, or use another browser.");
    this.gl = gl;
    this.program = createProgramInfo(gl, [VERTEX, FRAGMENT]);
    this.order = shuffled(positions.length / 2);
    this.uniforms = {};
    gl.useProgram(this.program.program);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.enable(gl.DEPTH_TEST); // High values stay in front of low ones.
    gl.depthFunc(gl.LEQUAL);
    gl.clearColor(1, 1, 1, 1);
    this.#upload("position", 2, positions);
    this.setCodes(null);
    this.setSelection(null);
    this.setPalette([], false);
  }

  /** Each cell's entry in the palette, -1 for none. */
  setCodes(codes) {
    this.#upload("code", 1, codes ?? new Int8Array(this.order.length).fill(-1));
  }

  setSelection(mask) {
    this.#upload("selected", 1, mask ?? new Uint8Array(this.order.length).fill(1));
  }

  setPalette(colors, ordered) {
    const height = Math.ceil((colors.length + 1) / PALETTE_WIDTH);
    const src = new Uint8Array(PALETTE_WIDTH * height * 4);
    src.set([NO_COLOR, ...colors].flatMap(rgba));
    this.gl.deleteTexture(this.uniforms.palette ?? null);
    const palette = createTexture(this.gl, { src, width: PALETTE_WIDTH, height, minMag: this.gl.NEAREST });
    this.#set({ palette, depthPerCode: ordered ? 0.9 / colors.length : 0 });
  }

  setView(camera, size, opacity) {
    const { width, height, ratio } = camera;
    const [x, y] = camera.toScreen(0, 0);
    this.size = [Math.round(width * ratio), Math.round(height * ratio)];
    this.#set({
      scale: [(2 * camera.scale) / width, (2 * camera.scale * camera.up) / height],
      shift: [(2 * x) / width - 1, 1 - (2 * y) / height],
      size: camera.pointSize(size) * ratio,
      opacity,
    });
  }

  dispose() {
    cancelAnimationFrame(this.frame);
    this.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }

  #upload(name, numComponents, values) {
    const { gl, order } = this;
    const reordered = new Float32Array(values.length);
    for (let i = 0; i < order.length; i++) {
      for (let j = 0; j < numComponents; j++) reordered[i * numComponents + j] = values[order[i] * numComponents + j];
    }
    gl.deleteBuffer(this.#buffers[name] ?? null);
    const buffer = (this.#buffers[name] = createBufferFromTypedArray(gl, reordered));
    setAttributes(this.program.attribSetters, { [name]: { buffer, numComponents } });
    this.#set({});
  }

  #set(uniforms) {
    Object.assign(this.uniforms, uniforms);
    this.#drawn = 0;
    this.changedAt = performance.now();
    this.gl.canvas.dataset.complete = false;
    this.frame ??= requestAnimationFrame(this.#tick);
  }

  #tick = () => {
    this.frame = null;
    if (!this.size) return;
    if (this.#drawn === 0) this.#drawSample();
    else if (performance.now() - this.changedAt > SETTLE_MS) this.#draw(FILL_BATCHES * this.#batch);
    if (this.#drawn < this.order.length) this.frame = requestAnimationFrame(this.#tick);
  };

  /** Draw the first batch, and size the next by how long it took. */
  #drawSample() {
    const start = performance.now();
    this.#draw(this.#batch);
    const speedUp = Math.min(1.5, FRAME_MS / (performance.now() - start));
    // A steady batch keeps the density from flickering.
    if (speedUp > 0.7 && speedUp < 1.4) return;
    this.#batch = Math.max(MIN_BATCH, Math.min(this.order.length, Math.round(this.#batch * speedUp)));
  }

  #draw(most) {
    const { gl, order, size } = this;
    if (this.#drawn === 0) {
      if (gl.canvas.width !== size[0] || gl.canvas.height !== size[1]) [gl.canvas.width, gl.canvas.height] = size;
      gl.viewport(0, 0, ...size);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      setUniforms(this.program, this.uniforms);
    }
    const count = Math.min(most, order.length - this.#drawn);
    gl.drawArrays(gl.POINTS, this.#drawn, count);
    // Reading a pixel waits for the renderer, so that work cannot queue up behind the user's hand.
    if (order.length > MIN_BATCH) gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    this.#drawn += count;
    gl.canvas.dataset.complete = this.#drawn === order.length;
  }
}

/** 0 to n − 1 in a random order that is the same every time. */
function shuffled(n) {
  const order = new Uint32Array(n);
  for (let i = 0, seed = 1; i < n; i++) {
    seed = (seed * 48271) % 2147483647;
    const j = seed % (i + 1);
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}
