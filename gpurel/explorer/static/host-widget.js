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

async function render({ model, el }) {
  const urls = {};
  const { mount } = await import(link("app.js", model.get("_modules"), urls));
  Object.values(urls).forEach(URL.revokeObjectURL);

  // Every view of a widget hears every reply, so ids must differ between views.
  const view = Math.random().toString(36).slice(2);
  const waiting = new Map();
  let count = 0;
  const send = (message, buffers) =>
    new Promise((resolve) => {
      const id = `${view}-${count++}`;
      waiting.set(id, resolve);
      model.send({ id, message }, undefined, buffers);
    });
  const app = mount(el, send);

  function receive({ id, message, changedBy }, views) {
    const buffers = views.map((v) => v.buffer.slice(v.byteOffset, v.byteOffset + v.byteLength));
    waiting.get(id)?.({ message, buffers });
    waiting.delete(id);
    if (changedBy === "python") app.refresh();
  }
  model.on("msg:custom", receive);
  return () => {
    model.off("msg:custom", receive);
    app.unmount();
  };
}

export default { render };
