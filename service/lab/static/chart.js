// An SVG line chart with a confidence band.

import { createSvgElement } from "./dom.js";
import { formatNumber } from "./format.js";

const [WIDTH, HEIGHT] = [400, 208];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 384, 24, 174];
const MAX_TICK_INTERVALS = 5;

export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Return multiples of a round step, of at least `minStep`, that cover `min` to `max`. */
export function computeTicks(min, max, minStep) {
  const exactStep = Math.max((max - min) / MAX_TICK_INTERVALS, minStep);
  const magnitude = 10 ** Math.floor(Math.log10(exactStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= exactStep);
  const first = Math.floor(min / step);
  const intervalCount = Math.max(Math.ceil(max / step) - first, 1);
  return Array.from({ length: intervalCount + 1 }, (_, index) => Number(((first + index) * step).toPrecision(6)));
}

/** The first and last ticks bound each axis, and values outside them are clamped. */
export class Chart {
  #xTicks;
  #yTicks;

  constructor({ title, xLabel, xTicks, yTicks }) {
    this.#xTicks = xTicks;
    this.#yTicks = yTicks;
    const attributes = { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title };
    this.element = createSvgElement("svg", attributes);
    this.element.style.setProperty("--plot-width", `${RIGHT - LEFT}px`);
    this.drawText(LEFT, 12, "start", title);
    this.drawText((LEFT + RIGHT) / 2, HEIGHT - 3, "middle", xLabel);
    for (const tick of xTicks) this.drawText(this.scaleX(tick), BOTTOM + 15, "middle", formatNumber(tick));
    for (const tick of yTicks) {
      this.drawHorizontalLine(tick, "grid");
      this.drawText(LEFT - 6, this.scaleY(tick) + 4, "end", formatNumber(tick));
    }
  }

  scaleX(value) {
    return LEFT + getAxisFraction(this.#xTicks, value) * (RIGHT - LEFT);
  }

  scaleY(value) {
    return BOTTOM + getAxisFraction(this.#yTicks, value) * (TOP - BOTTOM);
  }

  /** Convert a pointer's `clientX` to a value on the x axis. */
  invertClientX(clientX) {
    const { x } = new DOMPoint(clientX, 0).matrixTransform(this.element.getScreenCTM().inverse());
    return this.#xTicks[0] + ((x - LEFT) / (RIGHT - LEFT)) * (this.#xTicks.at(-1) - this.#xTicks[0]);
  }

  /** `x` and `y` are SVG coordinates. The other methods take data values. */
  drawText(x, y, anchor, text, className = "") {
    this.#appendShape("text", { class: className, x, y, "text-anchor": anchor }, text);
  }

  drawHorizontalLine(value, className) {
    const y = this.scaleY(value);
    this.#appendShape("line", { class: className, x1: LEFT, x2: RIGHT, y1: y, y2: y });
  }

  drawVerticalLine(value, className) {
    const x = this.scaleX(value);
    this.#appendShape("line", { class: className, x1: x, x2: x, y1: TOP, y2: BOTTOM });
  }

  drawColumn(low, high, className) {
    const x = this.scaleX(low);
    this.#appendShape("rect", { class: className, x, y: TOP, width: this.scaleX(high) - x, height: BOTTOM - TOP });
  }

  drawLine(points, xKey, yKey, className) {
    this.#appendShape("polyline", { class: className, points: this.#formatPoints(points, xKey, yKey) });
  }

  /** Each point has `low` and `high`. */
  drawBand(points, xKey) {
    const edges = [this.#formatPoints(points, xKey, "low"), this.#formatPoints(points.toReversed(), xKey, "high")];
    this.#appendShape("polygon", { class: "confidence-band", points: edges.join(" ") });
  }

  drawPoint(xValue, yValue, label) {
    const [x, y] = [this.scaleX(xValue), this.scaleY(yValue)];
    this.#appendShape("circle", { cx: x, cy: y, r: 4.5 });
    this.drawText(clamp(x, LEFT + 32, RIGHT - 32), y + (y < TOP + 20 ? 20 : -11), "middle", label, "point-label");
  }

  #formatPoints(points, xKey, yKey) {
    return points.map((point) => `${this.scaleX(point[xKey])},${this.scaleY(point[yKey])}`).join(" ");
  }

  #appendShape(...shape) {
    this.element.append(createSvgElement(...shape));
  }
}

const getAxisFraction = (ticks, value) => clamp((value - ticks[0]) / (ticks.at(-1) - ticks[0]), 0, 1);
