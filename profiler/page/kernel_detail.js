import { meter } from "./charts.js";
import { clock, el } from "./dom.js";
import { bytes, metric, number, seconds } from "./format.js";

const STAGES = {
  dma: ["DMA", "hbm", "Moving blocks between HBM and the vector memory"],
  weight_load: [
    "Weight load",
    "mxu",
    "Shifting weights in, filling and draining, where no rows stream",
  ],
  stream: ["Stream", "mxu", "Rows passing through the arrays"],
  epilogue: ["Epilogue", "vector", "The vector unit's work on the operands and the sums"],
  vector: ["Vector ops", "vector", "The vector unit's work"],
  cross_lane: ["Cross-lane", "vector", "Transposes, and reductions along a register"],
  launch: ["Launch", "launch", "Starting and finishing the kernel"],
  links: ["On the links", "link", "From the first byte to the last"],
  exposed: ["Waited for", "wait", "The part that no other work hides"],
};

function stagesOf(kernel) {
  const whole = Math.max(kernel.device_seconds_per_run, ...Object.values(kernel.stages));
  const line = ([name, unit, title], time) =>
    el(
      ".gauge",
      { title },
      el("span", name),
      meter(time / whole, unit),
      el("span.number", seconds(time)),
    );
  return [
    el("h3", "Stages of one run ", clock("device")),
    Object.entries(kernel.stages).map(([stage, time]) => line(STAGES[stage], time)),
    line(
      ["In all", "scope", "Stages overlap, so this is not their sum"],
      kernel.device_seconds_per_run,
    ),
    el("small", "Stages overlap, so they need not add up."),
  ];
}

function planOf(kernel) {
  const unit = kernel.mxu_utilisation === null ? "op" : "FLOP";
  const { operations_per_run: work, operations_per_byte: intensity } = kernel;
  const facts = {
    ...kernel.plan,
    "HBM traffic": kernel.hbm_bytes_per_run > 0 ? bytes(kernel.hbm_bytes_per_run) : "none",
    Work: work > 0 && `${metric(work, unit)}${intensity ? `, ${number(intensity)} per byte` : ""}`,
  };
  const entry = ([name, value]) => value && [el("dt", name), el("dd", value)];
  return [el("h3", "Plan"), el("dl.facts", Object.entries(facts).map(entry))];
}

function hloOf(kernel, profile) {
  const line = ({ line, text }) => el("", el("span.line", line), el("code", text));
  return [
    el("h3", "Fused HLO"),
    el(
      ".listing.hlo",
      kernel.hlo.map((place) => line(profile.hlo[place])),
    ),
    kernel.hlo_left_out > 0 && el("small", `${kernel.hlo_left_out} more, left out for size.`),
    kernel.hlo.length + kernel.hlo_left_out === 0 && el("small", "The compiler added this kernel."),
  ];
}

function sourcesOf(kernel, profile) {
  const line = ({ file, line, text }) =>
    el(".source", el("span.place", `${file}:${line}`), text && el("code", text));
  return [
    el("h3", "Source"),
    kernel.sources.length > 0
      ? el(
          ".listing",
          kernel.sources.map((place) => line(profile.sources[place])),
        )
      : el("small", "The program's metadata names no source line for it."),
  ];
}

export function kernelDetail(kernel, profile) {
  if (!kernel.stages)
    return el("p.muted", "These are too many to list, and each costs less than any above.");
  return el(
    ".detail",
    el(".wide.muted", kernel.name),
    el("", stagesOf(kernel)),
    el("", planOf(kernel)),
    el(".wide", hloOf(kernel, profile)),
    el(".wide", sourcesOf(kernel, profile)),
  );
}

/** The lines of a kernel's tooltip. */
export function kernelTip(kernel) {
  const time = kernel.device_seconds_per_run;
  return [kernel.name, kernel.kernel, time > 0 && `${seconds(time)} of device time for each run`];
}

/** A place below a chart for the kernel that was picked in it. */
export function pickedKernel(profile, invitation) {
  const node = el("section.card.picked", { "aria-live": "polite" }, el("p.muted", invitation));
  node.show = (kernel) =>
    node.replaceChildren(el("h2", kernel.kernel), kernelDetail(kernel, profile));
  return node;
}
