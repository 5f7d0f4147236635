// The explorer in a notebook. anywidget loads one module, so the others come as text and are linked here.

function link(name, sources, urls = {}) {
  if (!urls[name]) {
    const linked = sources[name].replace(
      /from "\.\/([\w-]+\.js)"/g,
      (_, other) => `from "${link(other, sources, urls)}"`,
    );
    urls[name] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
  }
  return urls[name];
}

/** Tells the states that a copy of the widget has set from those that Python has. */
const savedByCopies = new WeakSet();

async function render({ model, el }) {
  const urls = {};
  const { mount } = await import(link("app.js", model.get("_modules"), urls));
  Object.values(urls).forEach(URL.revokeObjectURL);

  // Every copy of a widget hears every reply, so ids must differ between copies.
  const copy = Math.random().toString(36).slice(2);
  const waiting = new Map();
  let count = 0;
  const send = (message, buffers) =>
    new Promise((resolve) => {
      const id = `${copy}-${count++}`;
      waiting.set(id, resolve);
      model.send({ id, message }, undefined, buffers);
    });
  function receive({ id, message, dataChanged }, views) {
    const buffers = views.map((v) => v.buffer.slice(v.byteOffset, v.byteOffset + v.byteLength));
    waiting.get(id)?.({ message, buffers });
    waiting.delete(id);
    if (dataChanged) app.store.refresh();
  }

  function save({ state }) {
    savedByCopies.add(state);
    model.set("_state", state);
    model.save_changes();
  }
  function follow() {
    const state = model.get("_state");
    app.store.adopt(state, savedByCopies.has(state));
  }

  // JupyterLab takes single letters as commands on cells. It gets only the keys that save and run.
  function shareKeys(event) {
    const isForNotebook = event.key === "Enter" || (event.key === "s" && (event.ctrlKey || event.metaKey));
    const isPlain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
    if (el.contains(event.target)) event.target.toggleAttribute("data-lm-suppress-shortcuts", isPlain || !isForNotebook);
  }

  const app = mount(el, { send, save }, { state: model.get("_state") });
  model.on("msg:custom", receive);
  model.on("change:_state", follow);
  addEventListener("keydown", shareKeys, true);
  return () => {
    model.off("msg:custom", receive);
    model.off("change:_state", follow);
    removeEventListener("keydown", shareKeys, true);
    app.unmount();
  };
}

export default { render };
