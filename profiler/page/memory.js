import { axes, legend, meter, shareCell, stackWithKey, ticks } from "./charts.js";
import { card, clock, el, figure, hideTip, onWidth, showTip, svg } from "./dom.js";
import { bytes, counted, percent, seconds } from "./format.js";
import { go } from "./navigation.js";
import { csvButton, table } from "./table.js";

const KIND_NAMES = { parameter: "argument" };

function memoryChart(profile, width) {
  const { points, fixed_bytes: fixed, peak_point: peak, device_seconds: end } = profile.memory;
  const box = { left: 70, right: width - 24, top: 22, bottom: 250 };
  const most = Math.max(
    ...points.map((point) => Math.max(point.hbm_bytes, point.on_chip_bytes)),
    1,
  );
  const x = (time) => box.left + ((box.right - box.left) * time) / end;
  const y = (size) => box.bottom - ((box.bottom - box.top) * size) / (1.05 * most);
  const outline = (key) =>
    points
      .map((point, i) => `V${y(point[key])}H${x(points[i + 1]?.device_seconds ?? end)}`)
      .join("");
  const area = (unit, top, base) =>
    svg("path", {
      class: "area",
      "data-unit": unit,
      d: `M${box.left},${y(base)}${top}V${y(base)}Z`,
    });
  const unit = 1024 ** Math.floor(Math.log2(most) / 10);
  const pointAt = (event) =>
    points.findLast((point) => x(point.device_seconds) <= event.offsetX) ?? points[0];
  const kernelAt = (event) => profile.kernelsById.get(pointAt(event).kernel);
  const onpointermove = (event) => {
    const point = pointAt(event);
    const onChip = `${bytes(point.on_chip_bytes)} kept on the chip`;
    showTip(event, `${bytes(point.hbm_bytes)} in HBM`, onChip, kernelAt(event)?.name);
  };
  const onclick = (event) => kernelAt(event) && go(`kernels/${kernelAt(event).id}`);
  const peakX = x(points[peak].device_seconds);
  const isLate = peakX > width / 2;
  return svg(
    "svg",
    {
      width,
      height: 298,
      role: "img",
      "aria-label": "HBM in use over time",
      onpointermove,
      onpointerleave: hideTip,
      onclick,
    },
    axes(
      box,
      ticks(0, end, width / 130).map((time) => [x(time), seconds(time)]),
      ticks(0, (1.05 * most) / unit, 5).map((size) => [y(size * unit), bytes(size * unit)]),
      "Device time, with one trip of each loop",
    ),
    area("mxu", `V${y(fixed)}H${box.right}`, 0),
    area("hbm", outline("hbm_bytes"), fixed),
    svg("path", { class: "trace", d: `M${box.left},${box.bottom}${outline("on_chip_bytes")}` }),
    svg("line", { class: "mark", x1: peakX, x2: peakX, y1: 6, y2: box.bottom }),
    svg(
      "text",
      {
        class: "strong",
        x: peakX + (isLate ? -6 : 6),
        y: 14,
        "text-anchor": isLate ? "end" : "start",
      },
      `Most in use: ${bytes(points[peak].hbm_bytes)}`,
    ),
  );
}

export function memoryView(profile) {
  const { memory, totals } = profile;
  const frame = onWidth(el(".plot"), (width) => frame.replaceChildren(memoryChart(profile, width)));
  const key = legend({
    mxu: "Arguments, results and constants",
    hbm: "Temporaries",
    line: "Kept on the chip, not in HBM",
  });
  const parts = memory.parts.map((part) => ({ ...part, name: part.part, text: bytes(part.bytes) }));
  const columns = [
    {
      key: "tensor",
      title: "Tensor",
      text: true,
      format: (name) => el("span.name", { title: name }, name),
    },
    { key: "shape", title: "Shape", text: true, format: (shape) => el("code", shape) },
    { key: "kind", title: "Kind", text: true, format: (kind) => KIND_NAMES[kind] ?? kind },
    { key: "bytes", title: "Size", format: bytes },
    {
      key: "share",
      title: "Share of the peak",
      cell: (row) => shareCell(row.share, row.kind === "temporary" ? "hbm" : "mxu"),
    },
    { key: "padding_bytes", title: "Padding", format: bytes },
    { key: "padding_share", title: "Padding", clock: "of its size", format: percent },
  ];
  const listed =
    memory.tensors.length < memory.tensors_alive && `the largest ${memory.tensors.length} of`;
  const figures = el(
    ".figures",
    figure(
      "Peak HBM",
      bytes(totals.peak_hbm_bytes),
      `${percent(memory.share_of_capacity)} of ${bytes(totals.hbm_capacity_bytes)}`,
    ),
    figure(
      "Padding to whole tiles",
      bytes(memory.padding_bytes),
      `${percent(memory.padding_share)} of the peak`,
    ),
  );
  const { warning } = profile.summary;
  return [
    el(
      ".columns",
      card(
        "How much",
        profile.pod && "on each device",
        figures,
        el("p", meter(memory.share_of_capacity, warning ? "wait" : "mxu")),
        warning && el("p.warning", warning),
      ),
      card("What the peak is made of", "", stackWithKey(parts)),
    ),
    memory.device_seconds > 0 &&
      memory.points.length > 0 &&
      card("Memory over time", [key, clock("device")], frame),
    card(
      "Tensors alive at the peak",
      [
        el("span", listed, ` ${counted(memory.tensors_alive, "tensor")}`),
        csvButton("tensors", memory.tensors),
      ],
      table(columns, memory.tensors, "bytes", 15),
    ),
  ];
}
