// Three frames: the embedding's own coordinates ("data"), those centred and scaled to at most ±1 so that float32
// keeps their detail ("positions"), and CSS pixels in the plot ("screen").

const MARGIN = { side: 30, top: 58, bottom: 44 }; // The tools and the hint lie over the plot.

export class Camera {
  /** `window` has two opposite corners of what must be in view, or is null for all cells. */
  constructor(data, width, height, window) {
    const room = [width - 2 * MARGIN.side, height - MARGIN.top - MARGIN.bottom].map((side) => Math.max(side, 20));
    const fit = Math.min(...room.map((side, axis) => side / 2 / Math.max(data.extent[axis], 1e-3)));
    Object.assign(this, { data, width, height, ratio: devicePixelRatio, up: data.y_down ? -1 : 1 });
    this.scale = fit;
    this.origin = [width / 2, (height + MARGIN.top - MARGIN.bottom) / 2];
    if (window) {
      const [[x0, y0], [x1, y1]] = window.map((point) => this.#toPosition(point));
      this.scale = Math.min(width / Math.abs(x1 - x0), height / Math.abs(y1 - y0));
      this.origin = [(width - (x0 + x1) * this.scale) / 2, (height + (y0 + y1) * this.scale * this.up) / 2];
    }
    this.zoom = this.scale / fit;
  }

  /** The window whose corners lie where `move` takes those of the screen. */
  windowAt(move) {
    const corners = [
      [0, 0],
      [this.width, this.height],
    ];
    return corners.map((corner) => this.screenToData(move(corner), this.pixel / 1000));
  }

  toScreen(x, y) {
    return [this.origin[0] + x * this.scale, this.origin[1] - y * this.scale * this.up];
  }

  cellToScreen(cell) {
    return this.toScreen(this.data.positions[2 * cell], this.data.positions[2 * cell + 1]);
  }

  dataToScreen(point) {
    return this.toScreen(...this.#toPosition(point));
  }

  /** Rounded to well under a pixel, which keeps exported paths and code short. */
  screenToData([x, y], precision = this.pixel / 10) {
    const { centre } = this.data;
    const decimals = Math.min(100, Math.max(0, Math.ceil(-Math.log10(precision))));
    const point = [
      centre[0] + (x - this.origin[0]) * this.pixel,
      centre[1] - (y - this.origin[1]) * this.pixel * this.up,
    ];
    return point.map((value) => Number(value.toFixed(decimals)));
  }

  /** A pixel's side in the embedding's units. */
  get pixel() {
    return this.data.unit / this.scale;
  }

  /** Points grow a little as one zooms in. */
  pointSize(size) {
    return size * Math.min(3, this.zoom ** 0.3);
  }

  #toPosition(point) {
    return point.map((value, axis) => (value - this.data.centre[axis]) / this.data.unit);
  }
}
