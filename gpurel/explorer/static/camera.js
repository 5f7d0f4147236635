// Three frames: the embedding's own coordinates ("data"), those centred and scaled to at most ±1 so that float32
// keeps their detail ("positions"), and CSS pixels in the plot ("screen").

const MARGIN = { side: 30, top: 58, bottom: 44 }; // The tools and the hint lie over the plot.

export class Camera {
  /** `transform` is d3-zoom's. */
  constructor(data, width, height, transform) {
    const room = [width - 2 * MARGIN.side, height - MARGIN.top - MARGIN.bottom].map((side) => Math.max(side, 20));
    const fit = Math.min(...room.map((side, axis) => side / 2 / Math.max(data.extent[axis], 1e-3)));
    Object.assign(this, { data, width, height, ratio: devicePixelRatio, zoom: transform.k });
    this.up = data.y_down ? -1 : 1;
    this.scale = fit * transform.k;
    this.origin = transform.apply([width / 2, (height + MARGIN.top - MARGIN.bottom) / 2]);
  }

  toScreen(x, y) {
    return [this.origin[0] + x * this.scale, this.origin[1] - y * this.scale * this.up];
  }

  cellToScreen(cell) {
    return this.toScreen(this.data.positions[2 * cell], this.data.positions[2 * cell + 1]);
  }

  dataToScreen([x, y]) {
    const { centre, unit } = this.data;
    return this.toScreen((x - centre[0]) / unit, (y - centre[1]) / unit);
  }

  /** Rounded to well under a pixel, which keeps exported paths and code short. */
  screenToData([x, y]) {
    const { centre } = this.data;
    const decimals = Math.min(100, Math.max(0, Math.ceil(-Math.log10(this.pixel / 10))));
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
}
