// @ts-check
// Draws the timeline, and keeps the lists in step with its zoom and its filter. Names come from the
// WAL, so they only ever become text nodes.
"use strict";

/** @typedef {[interval: number, bytes: number]} Cell */
/** @typedef {{table: number, name: string, cells: Cell[]}} Series */
/** @typedef {keyof typeof MARKS} MarkKind */
/** @typedef {{kind: MarkKind, title: string, text: string, time: number, until: ?number, tables: number[]}} Mark */
/** @typedef {{start: number, end: number, interval: number, series: Series[], rest: Cell[], marks: Mark[]}} Chart */
/** @typedef {{from: number, to: number, table: ?number}} View */
/** @typedef {{name: string, color: string, bins: Map<number, number>}} Layer */

const COLORS = ["#3b6fb6", "#2a9d8f", "#e3a72f", "#8e6bbf", "#79b8e8", "#7f9c3c"];
const REST_COLOR = "#c3cad4";

/** Each shape is drawn around the origin. */
const MARKS = {
  loss: { lane: 0, label: "TRUNCATE or DROP", shape: "M-5-5h10v10h-10z" },
  delete: { lane: 0, label: "mass DELETE", shape: "M-6-5h12l-6 11z" },
  update: { lane: 0, label: "mass UPDATE", shape: "M-6 5h12l-6-11z" },
  ddl: { lane: 1, label: "other DDL", shape: "M0-5l5 5l-5 5l-5-5z" },
  checkpoint: { lane: 2, label: "checkpoint", shape: "M-1-5h2v10h-2z" },
  promotion: { lane: 2, label: "promotion", shape: "M-5-6l11 6l-11 6z" },
  slot: { lane: 2, label: "slot position", shape: "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0" },
  gap: { lane: 2, label: "missing WAL", shape: "M-6-6h12v12h-12z" },
};
const LANES = ["Data", "DDL", "Server"];
const LANE_HEIGHT = 22;
const TOP = LANES.length * LANE_HEIGHT + 14;
const [LEFT, RIGHT, BOTTOM] = [64, 10, 24];

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const ROUND_LENGTHS = [
  ...[0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

/**
 * The shortest round length of at least `least` that is a multiple of `unit`.
 * @param {number} least
 * @param {number} unit
 */
function roundLength(least, unit) {
  const found = ROUND_LENGTHS.find((length) => length >= least && length % unit === 0);
  const days = Math.max(unit, DAY);
  return found ?? Math.ceil(least / days) * days;
}

/** @param {number} bytes */
function formatSize(bytes) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(bytes || 1) / 10)));
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * @param {number} time
 * @param {number} step The length that it must tell apart.
 * @param {boolean} hasDate
 */
function formatTime(time, step, hasDate) {
  const [date, clock] = new Date(time).toISOString().split("T");
  const length = step < SECOND ? 10 : step < MINUTE ? 8 : 5;
  return step >= DAY ? date : (hasDate ? `${date} ` : "") + clock.slice(0, length);
}

/**
 * @param {Element} parent
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function addShape(parent, name, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => shape.setAttribute(key, String(value)));
  return parent.appendChild(shape);
}

/**
 * A line of text, after a small picture of what it is about.
 * @param {Element} parent
 * @param {string} tag
 * @param {string} text
 * @param {Record<string, string>} [picture] The attributes of a path.
 */
function addLine(parent, tag, text, picture) {
  const line = parent.appendChild(document.createElement(tag));
  if (picture) addShape(addShape(line, "svg", { class: "key", viewBox: "-6 -6 12 12" }), "path", picture);
  line.append(text);
  return line;
}

/** @param {string} color */
const swatch = (color) => ({ d: MARKS.gap.shape, fill: color });

/** @param {MarkKind} kind */
const symbol = (kind) => ({ d: MARKS[kind].shape, class: `mark ${kind}` });

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** One drawing of the chart, for one view at one width. */
class Plot {
  /**
   * @param {Chart} chart
   * @param {View} view
   * @param {number} width
   */
  constructor(chart, view, width) {
    this.view = view;
    this.width = width;
    this.height = width < 600 ? 270 : 330;
    this.hasDate = Math.floor(chart.start / DAY) !== Math.floor(chart.end / DAY);
    const bins = (width - LEFT - RIGHT) / (width < 600 ? 4 : 8);
    this.binLength = roundLength((view.to - view.from) / bins, chart.interval);
    this.layers = this.makeLayers(chart);
    const isOfTheTable = (/** @type {Mark} */ mark) =>
      view.table === null || MARKS[mark.kind].lane === 2 || mark.tables.includes(view.table);
    this.marks = chart.marks.filter(
      (mark) => isOfTheTable(mark) && (mark.until ?? mark.time) >= view.from && mark.time <= view.to,
    );
  }

  /**
   * @param {Chart} chart
   * @returns {Layer[]}
   */
  makeLayers({ start, interval, series, rest }) {
    /** @type {(name: string, color: string, cells: Cell[]) => Layer} */
    const layer = (name, color, cells) => {
      const bins = new Map();
      for (const [number, bytes] of cells) {
        const bin = this.binOf(start + number * interval);
        if (bin + this.binLength <= this.view.from || bin >= this.view.to) continue;
        bins.set(bin, (bins.get(bin) ?? 0) + bytes);
      }
      return { name, color, bins };
    };
    const chosen = series.findIndex(({ table }) => table === this.view.table);
    if (chosen >= 0) return [layer(series[chosen].name, COLORS[chosen] ?? COLORS[0], series[chosen].cells)];
    const own = series.slice(0, COLORS.length).map(({ name, cells }, index) => layer(name, COLORS[index], cells));
    const others = [rest, ...series.slice(COLORS.length).map(({ cells }) => cells)].flat();
    return [...own, layer("all other", REST_COLOR, others)].filter(({ bins }) => bins.size > 0);
  }

  /** @param {number} time */
  binOf(time) {
    return Math.floor(time / this.binLength) * this.binLength;
  }

  /** @param {number} time */
  x(time) {
    const share = (time - this.view.from) / (this.view.to - this.view.from);
    return LEFT + Math.min(1, Math.max(0, share)) * (this.width - LEFT - RIGHT);
  }

  /** @param {number} x */
  timeAt(x) {
    const share = Math.min(1, Math.max(0, (x - LEFT) / (this.width - LEFT - RIGHT)));
    return this.view.from + share * (this.view.to - this.view.from);
  }

  /** @param {number} bytes */
  rate(bytes) {
    return (bytes * SECOND) / this.binLength;
  }

  /** @param {Element} svg */
  draw(svg) {
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
    this.drawTimeAxis(svg);
    this.drawBars(svg);
    this.drawMarks(svg);
  }

  /** @param {Element} svg */
  drawTimeAxis(svg) {
    const { from, to } = this.view;
    const room = this.hasDate ? 150 : 90;
    const step = roundLength(((to - from) * room) / (this.width - LEFT - RIGHT), 100);
    const base = this.height - BOTTOM;
    for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
      const x = this.x(time);
      addShape(svg, "line", { class: "grid", x1: x, x2: x, y1: base, y2: base + 5 });
      const anchor = x > this.width - room / 3 ? "end" : "middle";
      addShape(svg, "text", { x, y: base + 18, "text-anchor": anchor }).append(formatTime(time, step, this.hasDate));
    }
  }

  /** @param {Element} svg */
  drawBars(svg) {
    const totals = new Map();
    for (const { bins } of this.layers) bins.forEach((bytes, bin) => totals.set(bin, (totals.get(bin) ?? 0) + bytes));
    const peak = Math.max(1, this.rate(Math.max(0, ...totals.values())));
    const step = 2 ** Math.ceil(Math.log2(peak / 5));
    const ceiling = Math.ceil(peak / step) * step;
    const base = this.height - BOTTOM;
    const y = (/** @type {number} */ rate) => base - (rate / ceiling) * (base - TOP);
    for (let rate = 0; rate <= ceiling; rate += step) {
      addShape(svg, "line", { class: "grid", x1: LEFT, x2: this.width - RIGHT, y1: y(rate), y2: y(rate) });
      addShape(svg, "text", { x: LEFT - 6, y: y(rate) + 4, "text-anchor": "end" }).append(`${formatSize(rate)}/s`);
    }
    const stacked = new Map();
    for (const { color, bins } of this.layers) {
      const bars = [...bins].map(([bin, bytes]) => {
        const below = stacked.get(bin) ?? 0;
        stacked.set(bin, below + bytes);
        const [left, right] = [this.x(bin), this.x(bin + this.binLength)];
        const width = Math.max(1, right - left - 1);
        return `M${left} ${y(this.rate(below))}h${width}V${y(this.rate(below + bytes))}h${-width}z`;
      });
      addShape(svg, "path", { class: "layer", fill: color, d: bars.join("") });
    }
  }

  /** @param {Element} svg */
  drawMarks(svg) {
    const base = this.height - BOTTOM;
    LANES.forEach((name, lane) => {
      const y = lane * LANE_HEIGHT;
      addShape(svg, "rect", { class: "lane", x: LEFT, y, width: this.width - LEFT - RIGHT, height: LANE_HEIGHT - 2 });
      addShape(svg, "text", { x: LEFT - 6, y: y + 14, "text-anchor": "end" }).append(name);
    });
    // The gravest are listed first, and must end up on top.
    for (const { kind, time, until } of [...this.marks].reverse()) {
      const [x, y] = [this.x(time), (MARKS[kind].lane + 0.5) * LANE_HEIGHT - 1];
      if (kind === "gap") {
        const width = Math.max(3, this.x(until ?? time) - x);
        addShape(svg, "rect", { class: "mark gap", x, y: 0, width, height: base });
        continue;
      }
      if (MARKS[kind].lane === 0) addShape(svg, "line", { class: "stem", x1: x, x2: x, y1: y, y2: base });
      addShape(svg, "path", { ...symbol(kind), transform: `translate(${x} ${y})` });
    }
  }

  /** @param {Element} legend */
  drawLegend(legend) {
    legend.replaceChildren();
    this.layers.forEach(({ name, color }) => addLine(legend, "li", name, swatch(color)));
    addLine(legend, "li", "").className = "break";
    for (const kind of /** @type {MarkKind[]} */ (Object.keys(MARKS))) {
      if (this.marks.some((mark) => mark.kind === kind)) addLine(legend, "li", MARKS[kind].label, symbol(kind));
    }
  }

  /**
   * Says what is at a point: the marks of a lane, or else the bar.
   * @param {Element} tooltip
   * @param {number} x
   * @param {number} y
   */
  describe(tooltip, x, y) {
    const MOST_MARKS = 6;
    const lane = Math.floor(y / LANE_HEIGHT);
    const isInLane = lane < LANES.length;
    const marks = this.marks.filter(({ kind, time, until }) => {
      const isNear = x > this.x(time) - 8 && x < this.x(until ?? time) + 8;
      return isNear && (kind === "gap" || !isInLane || MARKS[kind].lane === lane);
    });
    const bin = this.binOf(this.timeAt(x));
    const layers = isInLane ? [] : this.layers.filter(({ bins }) => bins.has(bin));
    const time = isInLane && marks.length > 0 ? marks[0].time : bin;
    const total = layers.reduce((sum, { bins }) => sum + (bins.get(bin) ?? 0), 0);
    tooltip.replaceChildren();
    const rate = isInLane ? "" : ` · ${formatSize(total)}, ${formatSize(this.rate(total))}/s`;
    addLine(tooltip, "p", formatTime(time, isInLane ? SECOND : this.binLength, this.hasDate) + rate);
    for (const { name, color, bins } of layers) {
      addLine(tooltip, "p", `${name}: ${formatSize(bins.get(bin) ?? 0)}`, swatch(color));
    }
    for (const { kind, title, text } of marks.slice(0, MOST_MARKS)) addLine(tooltip, "p", `${title}: ${text}`, symbol(kind));
    if (marks.length > MOST_MARKS) addLine(tooltip, "p", `and ${marks.length - MOST_MARKS} more`);
    return !isInLane || marks.length > 0;
  }
}

/**
 * Hides the entries that are about other tables, or outside a stretch that was zoomed into.
 * @param {View} view
 * @param {boolean} isZoomed
 */
function filterLists({ from, to, table }, isZoomed) {
  for (const section of document.querySelectorAll("section")) {
    /** @type {HTMLElement[]} */
    const entries = Array.from(section.querySelectorAll("[data-time], [data-tables]"));
    for (const entry of entries) {
      const { time, tables } = entry.dataset;
      const isOutside = isZoomed && time !== undefined && (Number(time) < from || Number(time) > to);
      const isOther = table !== null && tables !== undefined && !tables.split(" ").includes(String(table));
      entry.hidden = isOutside || isOther;
    }
    const isEmpty = entries.length > 0 && entries.every(({ hidden }) => hidden);
    section.querySelector(".none")?.toggleAttribute("hidden", !isEmpty);
  }
}

/** The chart with its controls. */
class Timeline {
  /** @param {HTMLElement} container */
  constructor(container) {
    this.container = container;
    /** @type {Chart} */
    this.chart = JSON.parse(container.dataset.chart ?? "");
    this.svg = addShape(container, "svg", { role: "img", "aria-label": "The WAL rate by table, with events" });
    this.select = /** @type {HTMLSelectElement} */ (byId("table"));
    /** @type {?number} Where a drag began. */
    this.dragStart = null;
    /** @type {Plot} */
    this.plot = this.show(this.chart.start, this.chart.end);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Plot}
   */
  show(from, to) {
    const { start, end, interval } = this.chart;
    const shortest = Math.min(end - start, 5 * interval);
    const length = Math.min(end - start, Math.max(shortest, to - from));
    from = Math.min(end - length, Math.max(start, (from + to - length) / 2));
    const view = { from, to: from + length, table: this.select.value === "" ? null : Number(this.select.value) };
    const plot = new Plot(this.chart, view, Math.max(280, this.container.clientWidth));
    plot.draw(this.svg);
    plot.drawLegend(byId("legend"));
    const isZoomed = length < end - start;
    filterLists(view, isZoomed);

    const [first, last] = [view.from, view.to].map((time) => formatTime(time, Math.min(SECOND, length / 10), plot.hasDate));
    byId("view").textContent = `WAL per second: ${this.select.selectedOptions[0].text}, ${first} to ${last}`;
    const isEnabled = {
      earlier: view.from > start,
      later: view.to < end,
      "zoom-in": length > shortest,
      "zoom-out": isZoomed,
      reset: isZoomed || view.table !== null,
    };
    Object.entries(isEnabled).forEach(([id, is]) => byId(id).toggleAttribute("disabled", !is));
    return (this.plot = plot);
  }

  /**
   * Moves each end of the view by a share of its length.
   * @param {number} left
   * @param {number} right
   */
  move(left, right) {
    const { from, to } = this.plot.view;
    this.show(from + left * (to - from), to + right * (to - from));
  }

  /** @param {PointerEvent} event */
  place({ clientX, clientY }) {
    const box = this.svg.getBoundingClientRect();
    return [clientX - box.left, clientY - box.top].map((offset) => (offset * this.plot.width) / box.width);
  }

  /** @param {PointerEvent} event */
  point(event) {
    const { plot, dragStart } = this;
    const [[x, y], tooltip] = [this.place(event), byId("tooltip")];
    this.clear();
    const bin = plot.binOf(plot.timeAt(x));
    const ends = dragStart === null ? [bin, bin + plot.binLength] : [plot.timeAt(dragStart), plot.timeAt(x)];
    const [left, right] = ends.map((time) => plot.x(time)).sort((a, b) => a - b);
    const kind = dragStart === null ? "pointer" : "brush";
    addShape(this.svg, "rect", { class: kind, x: left, y: 0, width: right - left, height: plot.height - BOTTOM });
    if (dragStart !== null || !plot.describe(tooltip, x, y)) return;
    tooltip.hidden = false;
    const beside = x < plot.width / 2 ? x + 14 : x - 14 - tooltip.offsetWidth;
    tooltip.style.left = `${Math.max(0, Math.min(plot.width - tooltip.offsetWidth, beside))}px`;
    tooltip.style.top = `${y + 16}px`;
  }

  clear() {
    this.svg.querySelector(".pointer, .brush")?.remove();
    byId("tooltip").hidden = true;
  }

  listen() {
    const moves = { earlier: [-0.5, -0.5], later: [0.5, 0.5], "zoom-in": [0.25, -0.25], "zoom-out": [-0.5, 0.5] };
    for (const [id, [left, right]] of Object.entries(moves)) byId(id).onclick = () => this.move(left, right);
    byId("reset").onclick = () => {
      this.select.value = "";
      this.show(this.chart.start, this.chart.end);
    };
    this.select.onchange = window.onresize = () => this.move(0, 0);

    const { container } = this;
    container.onpointermove = (event) => this.point(event);
    container.onpointerdown = (event) => {
      container.setPointerCapture(event.pointerId);
      this.dragStart = this.place(event)[0];
    };
    container.onpointerup = (event) => {
      const [x] = this.place(event);
      const [left, right] = [this.dragStart ?? x, x].sort((a, b) => a - b);
      this.dragStart = null;
      if (right - left > 8) this.show(this.plot.timeAt(left), this.plot.timeAt(right));
      else this.point(event);
    };
    // A finger leaves as soon as it has tapped, and its tooltip should stay.
    container.onpointerleave = (event) => event.pointerType === "touch" || this.clear();
    container.onpointercancel = () => {
      this.dragStart = null;
      this.clear();
    };
  }
}

if (byId("chart")) new Timeline(byId("chart")).listen();
