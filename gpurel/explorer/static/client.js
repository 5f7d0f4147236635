// Requests to the Python session, over either host's transport.
import { signal } from "./vendor.js";

const ARRAY_TYPES = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array };

/** Python was not reached, so the same request may succeed later. */
export class ConnectionError extends Error {}

/** `send(message, buffers)` resolves to the reply's `{message, buffers}`. */
export function createClient(send) {
  /** What each open request is doing, in words; "" for work too slight to announce. */
  const pending = signal([]);

  async function request(message, { buffers = [], doing = "" } = {}) {
    const task = { doing };
    pending.value = [...pending.peek(), task];
    try {
      const { message: reply, buffers: received } = await send(message, buffers);
      if (reply.error) throw new Error(reply.error);
      reply.arrays.forEach(([name, type], i) => (reply[name] = new ARRAY_TYPES[type](received[i])));
      return reply;
    } finally {
      // After the caller has used the reply, so that a chain of requests never looks idle.
      setTimeout(() => (pending.value = pending.peek().filter((other) => other !== task)));
    }
  }
  return { pending, request };
}

/** Run one call of `work` at a time. Of the calls made meanwhile, only the last is kept. */
export function latestOnly(work) {
  let next = null;
  let running = false;
  return async (...args) => {
    next = args;
    if (running) return;
    running = true;
    try {
      while (next) {
        const current = next;
        next = null;
        await work(...current);
      }
    } finally {
      running = false;
    }
  };
}
