// From Python's colouring to a palette and each cell's place in it.

export const NO_COLOR = "#cfd4dc";

/** The colours of the classes with the user's edits, or else the ramp for values. */
export function paletteOf(colors, edited) {
  const edits = new Map(Object.entries(editsOf(colors, edited)));
  return colors.palette.map((color, i) => edits.get(colors.names?.[i]) ?? color);
}

export const editsOf = ({ title }, edited) => (Object.hasOwn(edited, title) ? edited[title] : {});

export const rgba = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)).concat(255);

export const formatNumber = (value) => Number(value.toPrecision(3)).toString();

/** Both ends to the same decimal place, which is the second of their distance. */
export function formatRange([low, high]) {
  const decimals = Math.min(20, Math.max(0, 1 - Math.floor(Math.log10(high - low || 1))));
  return [low, high].map((end) => Number(end.toFixed(decimals))).join(" to ");
}

export const formatCount = (count) => count.toLocaleString("en");
