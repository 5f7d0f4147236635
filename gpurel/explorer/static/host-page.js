// The explorer as a page of its own. A message travels as: header length, JSON header, buffers.
import { mount } from "./app.js";

async function send(message, buffers) {
  const header = new TextEncoder().encode(JSON.stringify({ message, sizes: buffers.map((b) => b.byteLength) }));
  const length = new DataView(new ArrayBuffer(4));
  length.setUint32(0, header.length, true);
  const body = await new Blob([length, header, ...buffers]).arrayBuffer();
  const response = await fetch("message", { method: "POST", body }).catch(() => {
    throw new Error("The explorer's Python process does not answer. Start it again, and open the new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return unframe(await response.arrayBuffer());
}

function unframe(frame) {
  let end = 4 + new DataView(frame).getUint32(0, true);
  const { message, sizes } = JSON.parse(new TextDecoder().decode(frame.slice(4, end)));
  return { message, buffers: sizes.map((size) => frame.slice(end, (end += size))) };
}

mount(document.body, send);
