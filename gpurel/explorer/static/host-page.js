// The explorer as a page of its own. A message travels as: header length, JSON header, buffers.
import { mount } from "./app.js";
import { ConnectionError } from "./client.js";

// Each tab has a session storage of its own, which outlasts a reload.
const STORAGE_KEY = `gpurel ${location.pathname}`;
const NO_ANSWER =
  "The explorer's Python process does not answer. If it has stopped, save the view under Export, " +
  "start the explorer again, and import the view there.";

async function send(message, buffers) {
  const header = new TextEncoder().encode(JSON.stringify({ message, sizes: buffers.map((b) => b.byteLength) }));
  const parts = [new ArrayBuffer(4), header, ...buffers].map((part) => new Uint8Array(part));
  new DataView(parts[0].buffer).setUint32(0, header.length, true);
  // A Blob would do this, but takes a detour through another process.
  const body = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let start = 0;
  for (const part of parts) {
    body.set(part, start);
    start += part.length;
  }
  const response = await fetch("message", { method: "POST", body }).catch(() => null);
  const frame = await response?.arrayBuffer().catch(() => null);
  // A later run on the same port refuses this page's token.
  if (!frame || response.status === 403) {
    addEventListener("beforeunload", askBeforeLeaving);
    throw new ConnectionError(NO_ANSWER);
  }
  removeEventListener("beforeunload", askBeforeLeaving);
  if (!response.ok) throw new Error(new TextDecoder().decode(frame));
  return unframe(frame);
}

/** Without Python, a reload would not bring the page back. */
const askBeforeLeaving = (event) => event.preventDefault();

function unframe(frame) {
  let end = 4 + new DataView(frame).getUint32(0, true);
  const { message, sizes } = JSON.parse(new TextDecoder().decode(frame.slice(4, end)));
  return { message, buffers: sizes.map((size) => frame.slice(end, (end += size))) };
}

function save(view) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(view));
  } catch {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ state: view.state })); // The history was too large.
  }
}

mount(document.body, { send, save }, JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? {});
