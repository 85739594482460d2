import { el, hideTip, showTip, svg, swatch } from "./dom.js";
import { percent } from "./format.js";

export function meter(share, unit) {
  const width = `width: ${100 * Math.min(share, 1)}%`;
  return el(
    "span.meter",
    el("span", { "data-unit": unit, style: share > 0 ? width : "display: none" }),
  );
}

export function shareCell(share, unit) {
  return el("span.share", meter(share, unit), el("span", percent(share)));
}

/** One bar of parts, each {name, unit, share, text}. */
export function stack(parts) {
  const segment = (part) =>
    el("span", {
      "data-unit": part.unit,
      style: `width: ${100 * part.share}%`,
      onpointermove: (event) => showTip(event, part.name, part.text),
      onpointerleave: hideTip,
    });
  return el(".stack", { "aria-hidden": "true" }, parts.map(segment));
}

export function stackWithKey(parts) {
  const line = (part) =>
    el(
      "tr",
      el("td", swatch(part.unit), part.name),
      el("td.number", part.text),
      el("td.number.muted", percent(part.share)),
    );
  return [stack(parts), el("table.key", el("tbody", parts.map(line)))];
}

/** `names` maps each unit to its label. */
export function legend(names) {
  const entries = Object.entries(names).map(([unit, name]) => el("span", swatch(unit), name));
  return el(".legend", entries);
}

/** About `count` round values from `low` to `high`, in multiples of 1, 2 or 5. */
export function ticks(low, high, count) {
  if (!(high > low)) return [low];
  const rough = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** A grid in a box {left, right, top, bottom}. Each tick is [its position, its label]. */
export function axes(box, across, up, acrossTitle) {
  const vertical = ([x, label]) => [
    svg("line", { class: "grid", x1: x, x2: x, y1: box.top, y2: box.bottom }),
    svg("text", { x, y: box.bottom + 18, "text-anchor": "middle" }, label),
  ];
  const horizontal = ([y, label]) => [
    svg("line", { class: "grid", x1: box.left, x2: box.right, y1: y, y2: y }),
    svg("text", { x: box.left - 8, y: y + 4, "text-anchor": "end" }, label),
  ];
  const middle = { x: (box.left + box.right) / 2, y: box.bottom + 40, "text-anchor": "middle" };
  return svg("g", {}, across.map(vertical), up.map(horizontal), svg("text", middle, acrossTitle));
}
