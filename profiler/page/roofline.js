import { axes, legend } from "./charts.js";
import { card, clock, el, emptyView, hideTip, onWidth, showTip, svg } from "./dom.js";
import { BOUNDS, counted, metric, number, percent } from "./format.js";
import { kernelTip, pickedKernel } from "./kernel_detail.js";

// The column for kernels that touch no HBM, and so lie infinitely far to the right.
const ON_CHIP_WIDTH = 90;
// The rest are reached through the table of kernels.
const FOCUSABLE_DOTS = 20;

/** Whole decades round the values, but not more of them than `most`, counted from the top. */
function logScale(values, most, from, to) {
  const high = Math.ceil(Math.log10(Math.max(...values)));
  const low = Math.min(
    Math.max(Math.floor(Math.log10(Math.min(...values))), high - most),
    high - 1,
  );
  const place = (value) =>
    from + ((to - from) * (Math.max(Math.log10(value), low) - low)) / (high - low);
  const decades = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return { place, decades };
}

function roofOf(roof, x, y, right) {
  const top = y.place(roof.operations_per_second);
  const label = `${roof.name}: ${metric(roof.operations_per_second, "OP/s")}`;
  return [
    svg("path", {
      class: "roof",
      "data-unit": roof.unit,
      d: `M${x.place(roof.ridge)},${top}H${right}`,
    }),
    svg("text", { class: "strong", x: right, y: top - 8, "text-anchor": "end" }, label),
  ];
}

function dotOf(kernel, rank, cx, cy, onpick) {
  const intensity = kernel.operations_per_byte;
  const lines = [
    ...kernelTip(kernel),
    `${percent(kernel.share)} of the device's time`,
    `${metric(kernel.operations_per_second, "OP/s")}, ${intensity ? `${number(intensity)} per byte` : "with no HBM traffic"}`,
  ];
  return svg("circle", {
    class: "dot",
    "data-unit": kernel.bound,
    cx,
    cy,
    r: 3.5 + 22 * Math.sqrt(kernel.share),
    role: "button",
    tabindex: rank < FOCUSABLE_DOTS ? 0 : -1,
    "aria-label": `${kernel.name}, ${kernel.kernel}`,
    onpointermove: (event) => showTip(event, ...lines),
    onpointerleave: hideTip,
    onclick: () => onpick(kernel),
    onkeydown: (event) => event.key === "Enter" && onpick(kernel),
  });
}

function rooflineChart(kernels, { roofs, hbm_bytes_per_second: bandwidth }, width, onpick) {
  const height = Math.min(Math.max(width * 0.42, 340), 520);
  const intensities = kernels.map((kernel) => kernel.operations_per_byte).filter(Boolean);
  const hasOnChip = intensities.length < kernels.length;
  const edge = width - 16;
  const box = {
    left: 78,
    right: edge - (hasOnChip ? ON_CHIP_WIDTH : 0),
    top: 14,
    bottom: height - 48,
  };
  const ridges = roofs.flatMap((roof) => [roof.ridge / 3, roof.ridge * 3]);
  const x = logScale([...intensities, ...ridges], 7, box.left, box.right);
  const rates = [...kernels, ...roofs].map((each) => each.operations_per_second);
  const y = logScale([...rates, 1.5 * roofs[0].operations_per_second], 6, box.bottom, box.top);
  const onChip = edge - ON_CHIP_WIDTH / 4;
  const across = x.decades.map((value) => [x.place(value), number(value)]);
  const dots = kernels.map((kernel, rank) => {
    const cx = kernel.operations_per_byte ? x.place(kernel.operations_per_byte) : onChip;
    return dotOf(kernel, rank, cx, y.place(kernel.operations_per_second), onpick);
  });
  const low = Math.max(x.decades[0], y.decades[0] / bandwidth);
  const [x0, y0] = [x.place(low), y.place(low * bandwidth)];
  const [x1, y1] = [x.place(roofs[0].ridge), y.place(roofs[0].operations_per_second)];
  const transform = `translate(${(x0 + 5 * x1) / 6} ${(y0 + 5 * y1) / 6}) rotate(${(Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI})`;
  return svg(
    "svg",
    { width, height, role: "group", "aria-label": "Roofline" },
    axes(
      box,
      width < 600 ? across.filter((_, i) => i % 2) : across,
      y.decades.map((value) => [y.place(value), metric(value, "OP/s")]),
      "Operations for each byte of HBM traffic",
    ),
    hasOnChip && svg("text", { x: onChip, y: box.bottom + 18, "text-anchor": "middle" }, "no HBM"),
    svg("path", { class: "roof", "data-unit": "hbm", d: `M${x0},${y0}L${x1},${y1}` }),
    roofs.map((roof) => roofOf(roof, x, y, edge)),
    svg(
      "text",
      { class: "strong", transform, y: -14, "text-anchor": "middle" },
      `HBM: ${metric(bandwidth, "B/s")}`,
    ),
    dots,
  );
}

export function rooflineView(profile) {
  const kernels = profile.kernels.filter((kernel) => kernel.operations_per_second > 0);
  if (kernels.length === 0) return emptyView("No kernel computes anything", "They only move data.");
  const picked = pickedKernel(profile, "Click a dot to open its kernel.");
  const frame = onWidth(el(".plot"), (width) =>
    frame.replaceChildren(rooflineChart(kernels, profile.roofline, width, picked.show)),
  );
  const idle = profile.kernels.length - kernels.length;
  const help = el(
    "p.muted",
    "A dot is a kernel, and its size its share of the time. Under the slope, HBM limits it; under a flat roof, its unit does. ",
    "Matmuls count FLOPs against the MXUs' roof, and other kernels count vector operations. ",
    idle > 0 && `Left out, as they only move data: ${counted(idle, "kernel")}.`,
  );
  return [card("Roofline", ["Bound by", legend(BOUNDS), clock("device")], frame, help), picked];
}
