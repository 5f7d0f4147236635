// The chosen genes along the path, above a strip in the colours of the path's cells.
import { Checkbox, IconButton } from "./controls.js";
import { formatRange, NO_COLOR, paletteOf } from "./palette.js";
import { effect, html, uPlot, useLayoutEffect, useRef } from "./vendor.js";

const AXIS = {
  stroke: "#667085",
  font: "11px system-ui, sans-serif",
  grid: { stroke: "#eef0f4", width: 1 },
  ticks: { show: false },
};
const STRIP_PIXELS = 6;
const LANE_GAP = 0.12; // of a lane, above and below its curve

/** Those that were ticked, or else the best few. */
export const plottedGenes = ({ state, ranking }) => state.plotted ?? ranking.value?.plotted?.map(({ gene }) => gene) ?? [];

export function Profiles({ store }) {
  const { state } = store;
  const genes = store.ranking.value?.plotted ?? [];
  const hasBands = genes.length > 0 && Boolean(store.ranking.value.bands);
  const followTop = () => store.change({ plotted: null });
  const remove = (gene) => store.change({ plotted: plottedGenes(store).filter((other) => other !== gene) });
  const advice = store.ranking.value?.cells
    ? "Tick genes in the table to plot them."
    : "The top genes of your path will be plotted here.";
  return html`<section class="profiles">
    <header>
      <h2>Expression along ${state.pseudotime ?? "the path"}${hasBands && html` <span class="note">with 95% bands</span>`}</h2>
      ${state.plotted && html`<button class="link" onClick=${followTop}>Follow the top genes</button>`}
      ${
        genes.length > 0 &&
        html`<${Checkbox}
          label="One axis"
          title="Overlay the genes on a common scale"
          checked=${state.one_axis}
          onChange=${(one_axis) => store.set({ one_axis })}
        />`
      }
    </header>
    ${
      genes.length
        ? html`<div class="lanes">
          <ul>
            ${genes.map(
              ({ gene, color, range }) =>
                html`<li title=${gene}>
                  <i style=${{ background: color }} /><b>${gene}</b>
                  <span class="note">${formatRange(range)}</span>
                  <${IconButton} icon="close" label="Remove ${gene}" onClick=${() => remove(gene)} />
                </li>`,
            )}
          </ul>
          <${Chart}
            key="${genes.length} ${state.one_axis}"
            store=${store}
            count=${genes.length}
            overlaid=${state.one_axis}
          />
        </div>`
        : html`<p class="note">${advice}</p>`
    }
  </section>`;
}

function Chart({ store, count, overlaid }) {
  const box = useRef();
  useLayoutEffect(() => {
    const chart = new uPlot(chartOptions(store, count, overlaid), [], box.current);
    const resizing = new ResizeObserver(([{ contentRect }]) =>
      chart.setSize({ width: contentRect.width, height: contentRect.height }),
    );
    resizing.observe(box.current);
    const stop = effect(() => {
      const { plotted, profiles, bands, cells } = store.ranking.value ?? {};
      if (plotted?.length !== count) return;
      const n = cells.length;
      const colors = store.colors.value;
      const palette = colors ? paletteOf(colors, store.state.edited_colors) : [];
      chart.strip = Array.from(cells, (cell) => palette[colors?.codes?.[cell]] ?? NO_COLOR);
      chart.lines = plotted.map(({ color }) => color);
      chart.cells = cells;
      const row = (values, i) => values.subarray(i * n, (i + 1) * n);
      // A curve without a band is its own.
      const ends = (i) => (bands ? [row(bands, i), row(bands, count + i)] : [row(profiles, i), row(profiles, i)]);
      chart.ends = plotted.map((_, i) => ends(i));
      chart.hasBands = Boolean(bands);
      chart.setData([Array.from(cells, (_, i) => i / (n - 1)), ...plotted.map((_, i) => row(profiles, i))]);
    });
    return () => {
      stop();
      resizing.disconnect();
      chart.destroy();
      store.marked.value = null;
    };
  }, []);
  return html`<div class="chart" ref=${box} />`;
}

function chartOptions(store, count, overlaid) {
  const lanes = Array.from({ length: count }, (_, lane) => lane);
  const span = (ends = [[[0], [1]]]) => [
    Math.min(...ends.map(([lower]) => Math.min(...lower))),
    Math.max(...ends.map(([, upper]) => Math.max(...upper))),
  ];
  // Each gene has a scale of its own, stretched so that its band fills just its lane.
  const laneRange = (lane) => (chart) => {
    const [low, high] = span(chart.ends?.slice(lane, lane + 1));
    const height = (high - low || 1) / (1 - 2 * LANE_GAP);
    const bottom = low - height * (LANE_GAP + count - 1 - lane);
    return [bottom, bottom + count * height];
  };
  const place = (share) => ({ 0: "start", 1: "end" })[share] ?? `${100 * share}%`;
  return {
    width: 300,
    height: 100,
    pxAlign: false,
    padding: [0, 18, 0, overlaid ? 0 : 16],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { time: false },
      y: { range: ({ ends }) => uPlot.rangeNum(...span(ends), 0.05, true) },
      ...Object.fromEntries(lanes.map((lane) => [`lane${lane}`, { range: laneRange(lane) }])),
    },
    axes: [
      { ...AXIS, size: 28, gap: 11, splits: [0, 0.25, 0.5, 0.75, 1], values: (_, splits) => splits.map(place) },
      { ...AXIS, size: 44, space: 24, show: overlaid },
    ],
    series: [
      {},
      ...lanes.map((lane) => ({
        scale: overlaid ? "y" : `lane${lane}`,
        stroke: ({ lines }) => lines?.[lane],
        points: { show: false },
        width: 1.4,
      })),
    ],
    hooks: {
      drawAxes: [drawBands],
      draw: [drawStrip],
      setCursor: [({ cursor, cells }) => (store.marked.value = cells?.[cursor.idx] ?? null)],
    },
  };
}

function drawBands(chart) {
  if (!chart.hasBands) return;
  const { ctx, bbox } = chart;
  ctx.save();
  chart.ends.forEach(([lower, upper], lane) => {
    const { scale } = chart.series[lane + 1];
    const lineTo = (value, i) =>
      ctx.lineTo(bbox.left + (bbox.width * i) / (lower.length - 1), chart.valToPos(value, scale, true));
    ctx.beginPath();
    lower.forEach(lineTo);
    for (let i = upper.length - 1; i >= 0; i--) lineTo(upper[i], i);
    ctx.fillStyle = `${chart.lines[lane]}40`;
    ctx.fill();
  });
  ctx.restore();
}

function drawStrip({ ctx, bbox, strip = [] }) {
  const step = bbox.width / strip.length;
  ctx.save();
  strip.forEach((color, i) => {
    ctx.fillStyle = color;
    ctx.fillRect(
      Math.floor(bbox.left + i * step),
      bbox.top + bbox.height + 2,
      Math.ceil(step) + 1,
      STRIP_PIXELS * devicePixelRatio,
    );
  });
  ctx.restore();
}
