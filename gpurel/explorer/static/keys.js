// The keyboard, and keeping the focus where it reaches the explorer.
import { TOOLS } from "./plot.js";

export function pressKey(store, event) {
  if (store.dialog.value || !store.cells.value || event.defaultPrevented || event.altKey) return;
  const key = event.key?.toLowerCase();
  const isSearching = event.target.matches("[type=search]");
  if (key === "escape") store.error.value = null;
  if (isSearching) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return;
    event.preventDefault();
    (key === "y" || event.shiftKey ? store.redo : store.undo)();
    return;
  }
  const tool = Object.keys(TOOLS).find((name) => TOOLS[name].key === key);
  if (!tool) return;
  event.preventDefault(); // Or a menu with the focus would jump to the entry with that letter.
  store.set({ tool });
}

/** A control that is removed or disabled drops the focus, and with it all keys. Returns a function that stops this. */
export function keepFocus(root) {
  let focused = null;
  root.addEventListener("focusin", ({ target }) => (focused = target));
  const watcher = new MutationObserver(() => {
    const isGone = focused && (!focused.isConnected || focused.disabled || focused.closest("[inert]"));
    if (isGone && [document.body, focused].includes(document.activeElement)) {
      (root.querySelector("dialog") ?? root).focus({ preventScroll: true });
    }
  });
  watcher.observe(root, { subtree: true, childList: true, attributeFilter: ["disabled", "inert"] });
  return () => watcher.disconnect();
}

/** Tab goes round within a dialog, and not on to the browser's own controls. */
export function cycleTab(event) {
  if (event.key !== "Tab") return;
  const stops = [...event.currentTarget.querySelectorAll(":is(button, input, textarea):enabled")];
  const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)];
  if (event.target !== last && event.target !== event.currentTarget) return;
  event.preventDefault();
  first.focus();
}
