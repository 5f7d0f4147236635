// What lies over the cells: the sections' names, the path and its cells, the lasso, arrows and marks.

const INK = "#16202e";
const ACCENT = "#2456c8";
const LETTER_PIXELS = 8;

/** Draws at most once a frame, and so after any request that the same change has caused is on its way. */
export class Overlay {
  constructor(canvas) {
    this.canvas = canvas;
  }

  show(camera, shown) {
    this.dispose();
    this.frame = requestAnimationFrame(() => draw(this.canvas, camera, shown));
  }

  dispose() {
    cancelAnimationFrame(this.frame);
  }
}

function draw(canvas, camera, shown) {
  const { sections, path, cells, corridor, lasso, arrows, marks, pointSize, lineWidth } = shown;
  canvas.width = Math.round(camera.width * camera.ratio);
  canvas.height = Math.round(camera.height * camera.ratio);
  const pen = canvas.getContext("2d");
  pen.scale(camera.ratio, camera.ratio);
  pen.lineJoin = pen.lineCap = "round";
  const radius = camera.pointSize(pointSize) / 2;
  const onScreen = (points) => points.map((point) => camera.dataToScreen(point));
  const toScreen = (cell) => camera.cellToScreen(cell);

  nameSections(pen, camera, sections);
  drawCorridor(pen, corridor.map(onScreen));
  if (lasso.length) drawLasso(pen, polyline(onScreen(lasso)));
  if (arrows) drawArrows(pen, camera, arrows);
  if (path.length) drawPath(pen, onScreen(path), lineWidth);
  stroke(pen, circles(Array.from(cells, toScreen), radius + 0.5), INK, 1);
  strokeWithHalo(pen, circles(marks.map(toScreen), radius + 4), ACCENT, 2);
}

/** Names are cut short to their section's width, and left out where that is too small. */
function nameSections(pen, camera, sections) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", fillStyle: INK });
  for (const { name, top, width } of sections) {
    const [[x, y], room] = [camera.dataToScreen(top), Math.floor(width / camera.pixel / LETTER_PIXELS)];
    if (room > 3) pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x, y - 5);
  }
}

function drawCorridor(pen, borders) {
  const shape = new Path2D();
  borders.forEach((border) => shape.addPath(polyline(border)));
  pen.fillStyle = `${INK}14`;
  pen.fill(shape, "evenodd");
  stroke(pen, shape, `${INK}99`, 1);
}

function drawLasso(pen, outline) {
  outline.closePath();
  pen.fillStyle = `${ACCENT}0d`;
  pen.fill(outline);
  pen.setLineDash([5, 5]);
  stroke(pen, outline, ACCENT, 1.5);
  pen.setLineDash([]);
}

/** A dot where it starts, and an arrowhead where it ends. */
function drawPath(pen, line, width) {
  const shape = polyline(line);
  const end = line.at(-1);
  const before = line.findLast(([x, y]) => Math.hypot(x - end[0], y - end[1]) > 8);
  if (before) shape.addPath(arrowhead(before, end, 8 + 1.5 * width));
  strokeWithHalo(pen, shape, INK, width);
  pen.fillStyle = INK;
  pen.fill(circles([line[0]], width + 2));
}

function drawArrows(pen, camera, { tails, heads }) {
  const shape = new Path2D();
  for (let i = 0; i < tails.length; i += 2) {
    const [from, to] = [tails, heads].map((ends) => camera.toScreen(ends[i], ends[i + 1]));
    shape.addPath(polyline([from, to]));
    shape.addPath(arrowhead(from, to, Math.min(6, Math.hypot(to[0] - from[0], to[1] - from[1]) / 2)));
  }
  strokeWithHalo(pen, shape, INK, 1.3);
}

function arrowhead(from, [x, y], size) {
  const angle = Math.atan2(y - from[1], x - from[0]);
  const barb = (turn) => [x - size * Math.cos(angle + turn), y - size * Math.sin(angle + turn)];
  return polyline([barb(-0.45), [x, y], barb(0.45)]);
}

function polyline(points) {
  const shape = new Path2D();
  points.forEach(([x, y]) => shape.lineTo(x, y));
  return shape;
}

function circles(centres, radius) {
  const shape = new Path2D();
  for (const [x, y] of centres) {
    shape.moveTo(x + radius, y);
    shape.arc(x, y, radius, 0, 2 * Math.PI);
  }
  return shape;
}

function stroke(pen, shape, color, width) {
  pen.strokeStyle = color;
  pen.lineWidth = width;
  pen.stroke(shape);
}

function strokeWithHalo(pen, shape, color, width) {
  stroke(pen, shape, "#ffffffcc", width + 2);
  stroke(pen, shape, color, width);
}
