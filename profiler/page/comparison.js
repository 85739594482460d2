import { legend, stack } from "./charts.js";
import { savingOf } from "./diagnoses.js";
import { card, choice, clock, el } from "./dom.js";
import { bytes, capitalised, number, percent, seconds, signed } from "./format.js";
import { csvButton, table } from "./table.js";

const SIDES = ["before", "after"];
const MEASURE_FORMATS = { seconds, bytes, share: percent, rate: number };

function sideCard(comparison, side) {
  const { file, title, chip, verdict, device_seconds: time, diagnoses } = comparison[side];
  const line = (found) => el("li", found.title, el("span.saving", savingOf(found)));
  return card(
    capitalised(side),
    file,
    el("p.lead", el("b", `${seconds(time)} `), "a step ", clock("device")),
    el("p.muted", `${title}: ${verdict}-bound on ${chip}`),
    el("ul.rows", diagnoses.slice(0, 5).map(line)),
  );
}

function measuresTable(measures) {
  const line = (measure) =>
    el(
      "tr",
      el("td", capitalised(measure.name)),
      SIDES.map((side) => el("td.number", MEASURE_FORMATS[measure.unit](measure[side]))),
      el(
        "td.number",
        { "data-outcome": measure.outcome },
        measure.change !== null && signed(measure.change, percent),
      ),
      el("td", { "data-outcome": measure.outcome }, measure.outcome),
    );
  const titles = ["Before", "After", "Change"].map((title) =>
    el("th.number", { scope: "col" }, title),
  );
  return el(
    ".scroll",
    el("table", el("thead", el("tr", el("td"), titles, el("td"))), el("tbody", measures.map(line))),
  );
}

function changeColumns(title, nameOf, rows) {
  const largest = Math.abs(rows[0]?.change_device_seconds);
  const change = (row) => {
    const value = row.change_device_seconds;
    const bar = el("span", { style: `width: ${(50 * Math.abs(value)) / largest || 0}%` });
    const outcome = value > 0 ? "worse" : value < 0 ? "better" : "same";
    return el(
      "span.share",
      { "data-outcome": outcome },
      el("span.swing", bar),
      el("span", signed(value, seconds)),
    );
  };
  const time = (key, absent) => (row) => (row.outcome === absent ? "" : seconds(row[key]));
  const ratio = (row) =>
    row.outcome === "gone" || row.change === null ? row.outcome : signed(row.change, percent);
  return [
    { key: "name", title, text: true, cell: nameOf },
    {
      key: "before_device_seconds",
      title: "Before",
      clock: "device time",
      cell: time("before_device_seconds", "new"),
    },
    {
      key: "after_device_seconds",
      title: "After",
      clock: "device time",
      cell: time("after_device_seconds", "gone"),
    },
    { key: "change_device_seconds", title: "Change", clock: "per step", cell: change },
    { key: "change", title: "By", cell: ratio },
  ];
}

function overview(comparison) {
  const longest = Math.max(...SIDES.map((side) => comparison[side].device_seconds));
  const parts = comparison.split.toSorted((a, b) => a.name.localeCompare(b.name));
  const bar = (side) => {
    const segments = parts.map((part) => {
      const time = part[`${side}_device_seconds`];
      return { name: part.name, unit: part.unit, share: time / longest, text: seconds(time) };
    });
    return el(".pair", el("span", capitalised(side)), stack(segments));
  };
  return [
    comparison.warning && el("section.card", el("p.warning", comparison.warning)),
    el(
      ".columns",
      SIDES.map((side) => sideCard(comparison, side)),
    ),
    card("What changed", "", measuresTable(comparison.measures)),
    card(
      "Where a step's time goes",
      clock("device"),
      SIDES.map(bar),
      legend(Object.fromEntries(parts.map((part) => [part.unit, part.name]))),
      table(
        changeColumns("Part", (row) => row.name, comparison.split),
        comparison.split,
      ),
    ),
  ];
}

function kernelChanges(comparison) {
  const state = { list: "kernels", only: "all", words: "" };
  const holder = el("");
  const nameOf = ({ name, before_kernel: before, after_kernel: after }) => {
    const sizes = before && after && before !== after ? `${before} → ${after}` : before || after;
    return el("span.label", { title: name }, el("span.name", name), el("span.muted", sizes));
  };
  const draw = (changes) => {
    Object.assign(state, changes);
    const all = comparison[state.list];
    const sign = { slower: 1, faster: -1 }[state.only];
    const rows = all.filter(
      (row) =>
        (!sign || Math.sign(row.change_device_seconds) === sign) &&
        `${row.name} ${row.before_kernel ?? ""} ${row.after_kernel ?? ""}`
          .toLowerCase()
          .includes(state.words),
    );
    const columns = changeColumns("Kernel", nameOf, all);
    if (SIDES.every((side) => all.some((row) => row[`${side}_wall_seconds`] > 0))) {
      const wall = (side) => ({
        key: `${side}_wall_seconds`,
        title: capitalised(side),
        clock: "wall time",
        format: seconds,
      });
      columns.push(...SIDES.map(wall));
    }
    holder.replaceChildren(
      rows.length > 0 ? table(columns, rows) : el("p.muted", "No kernel matches."),
    );
  };
  draw({});
  const oninput = (event) => draw({ words: event.target.value.trim().toLowerCase() });
  const toolbar = el(
    ".toolbar",
    el("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": "Search the kernels",
      oninput,
    }),
    choice("Show", { all: "All", slower: "Slower", faster: "Faster" }, "all", (only) =>
      draw({ only }),
    ),
    choice("Group by", { kernels: "Each kernel", layers: "Layers merged" }, "kernels", (list) =>
      draw({ list }),
    ),
    el("span.spacer"),
    csvButton("changes", comparison.kernels),
  );
  return el("section.card", toolbar, holder);
}

export function comparisonViews(comparison) {
  return [
    { id: "summary", name: "Summary", draw: () => overview(comparison) },
    { id: "kernels", name: "Kernels", draw: () => kernelChanges(comparison) },
  ];
}
