import { meter, shareCell, stackWithKey } from "./charts.js";
import { savingOf } from "./diagnoses.js";
import { button, card, clock, el, figure, withCode } from "./dom.js";
import { bytes, capitalised, counted, metric, number, percent, seconds } from "./format.js";
import { go, kernelLink } from "./navigation.js";

const VERDICT_UNITS = { compute: "mxu", memory: "hbm", transfer: "pcie" };
const SUMMARY_ROWS = 5;

function keyFigures({ summary, totals, host, pod }) {
  const step = host ? "One step" : "One call";
  const wall = summary.wall_seconds_per_step;
  const tokens = summary.device_tokens_per_second;
  const wallTokens = summary.wall_tokens_per_second;
  const capacity = `of ${bytes(totals.hbm_capacity_bytes)}${pod ? ", on each device" : ""}`;
  return el(
    ".figures",
    figure(`${step} on the TPU`, seconds(summary.device_seconds_per_step), clock("device")),
    tokens && figure("Tokens/s on the TPU", number(tokens), clock("device")),
    wall && figure(`${step} in the emulator`, seconds(wall), clock("wall")),
    wallTokens && figure("Tokens/s in the emulator", number(wallTokens), clock("wall")),
    figure("Peak HBM", bytes(totals.peak_hbm_bytes), capacity),
  );
}

function gauges(utilisation) {
  const gauge = ({ name, unit, share, meaning }) =>
    el(
      ".gauge",
      el("span", name),
      meter(share, unit),
      el("b", percent(share)),
      el("small", meaning),
    );
  return utilisation.map(gauge);
}

function bestFixes({ diagnoses, summary }) {
  const toFit =
    summary.to_fit &&
    el("li", el("span.warning", "Make it fit in HBM"), el("small", withCode(summary.to_fit)));
  if (diagnoses.length === 0 && !toFit)
    return el("p.muted", "None of the checks found time to save.");
  const line = (found, i) =>
    el(
      "li",
      button(el("span", found.title), () => go(`diagnoses/${i}`), ".link"),
      el("span.saving", savingOf(found)),
      el("small", withCode(found.remedy)),
    );
  return el("ol.rows.fixes", toFit, diagnoses.slice(0, SUMMARY_ROWS).map(line));
}

function costliestKernels(kernels) {
  const line = (kernel) => el("li", kernelLink(kernel), shareCell(kernel.share, kernel.bound));
  if (kernels.length === 0) return el("p.muted", "The program has no kernels.");
  return el("ol.rows.stacked", kernels.slice(0, SUMMARY_ROWS).map(line));
}

function totalsList(totals) {
  const entry = ([key, label, format]) =>
    key in totals && [
      el("dt", label),
      el("dd", { "data-total": key, title: totals[key] }, format(totals[key])),
    ];
  const entries = [
    ["device_seconds", "Device time, with the host left out", seconds],
    ["wall_seconds", "Wall time", seconds],
    ["flops", "Useful MXU work", (value) => metric(value, "FLOP")],
    ["array_cycles", "Array cycles", number],
    ["hbm_bytes", "HBM traffic", bytes],
    ["peak_hbm_bytes", "Peak HBM", bytes],
  ];
  return el("dl", entries.map(entry));
}

export function summaryView(profile) {
  const { summary, totals } = profile;
  const parts = summary.split.map((part) => ({
    name: part.part,
    unit: part.unit,
    share: part.share,
    text: seconds(part.device_seconds_per_step),
  }));
  const step = profile.host ? "step" : "call";
  const more = (view) => button("See all", () => go(view), ".quiet");
  return [
    el(
      "section.card.verdict",
      { "data-unit": VERDICT_UNITS[summary.verdict] ?? summary.verdict },
      el("h2", `${capitalised(summary.verdict)}-bound`, el("span.muted", ` on ${profile.chip}`)),
      el("p", summary.reason),
      summary.warning && el("p.warning", summary.warning),
      keyFigures(profile),
    ),
    el(
      ".columns",
      card(`Where a ${step}'s time goes`, clock("device"), stackWithKey(parts)),
      card("What to fix first", [clock("device"), more("diagnoses")], bestFixes(profile)),
      card(
        "Utilisation",
        [profile.host && "waits for the host left out", clock("device")],
        gauges(summary.utilisation),
      ),
      card(
        "Costliest kernels",
        [clock("device"), more("kernels")],
        costliestKernels(profile.kernels),
      ),
      card(
        `Totals of ${counted(totals.steps, step)}`,
        profile.pod && "for one device",
        totalsList(totals),
      ),
      card(
        "About these figures",
        `Systola ${profile.systola}`,
        el(
          "ul.notes",
          el("li", clock("device"), ` is what a ${profile.chip} would take, by Systola's model.`),
          el("li", clock("wall"), " is what the emulator took, and says nothing of a TPU."),
          summary.notes.map((note) => el("li", withCode(note))),
        ),
      ),
    ),
  ];
}
