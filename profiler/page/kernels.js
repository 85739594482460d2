import { shareCell } from "./charts.js";
import { choice, el, swatch } from "./dom.js";
import { BOUNDS, bytes, counted, percent, seconds } from "./format.js";
import { kernelDetail } from "./kernel_detail.js";
import { cellOf, csvButton, moreRow, PAGE_ROWS, sortableHead } from "./table.js";

const GROUPINGS = { scope: "Scope", layer: "Layers merged", category: "Kind", none: "None" };
// A group with this share of the time starts open, unless it would push all else out of sight.
const OPEN_SHARE = 0.3;
const MOST_OPEN_ROWS = 16;

function kernelColumns(profile) {
  const step = profile.host ? "step" : "call";
  const isTimed = profile.kernels.some((kernel) => kernel.wall_seconds_per_step > 0);
  return [
    { key: "name", title: "Kernel", text: true },
    { key: "device_seconds_per_step", title: "Device time", clock: `per ${step}`, format: seconds },
    {
      key: "share",
      title: "Share",
      clock: "of device time",
      cell: (row) => shareCell(row.share, row.bound ?? "scope"),
    },
    isTimed && {
      key: "wall_seconds_per_step",
      title: "Wall time",
      clock: `per ${step}`,
      format: seconds,
    },
    { key: "runs_per_step", title: "Runs", clock: `per ${step}` },
    { key: "mxu_utilisation", title: "MXU", clock: "of peak", format: percent },
    { key: "hbm_utilisation", title: "HBM", clock: "of peak", format: percent },
    { key: "hbm_bytes_per_step", title: "Traffic", clock: `per ${step}`, format: bytes },
    { key: "bound", title: "Bound by", text: true, format: (unit) => [swatch(unit), BOUNDS[unit]] },
  ].filter(Boolean);
}

/** The children of each group and, under `undefined`, those at the top. */
function treeOf(profile, grouping) {
  const groups = profile.groupings[grouping] ?? [];
  const children = new Map([undefined, ...groups].map((group) => [group, []]));
  for (const group of groups) children.get(groups[group.parent]).push(group);
  for (const kernel of profile.kernels)
    children.get(groups[kernel.groups?.[grouping]]).push(kernel);
  return children;
}

function searchText(kernel, profile) {
  const hlo = (kernel.hlo ?? []).map((place) => profile.hlo[place].text.split(" = ")[0]);
  const sources = (kernel.sources ?? []).map((place) => profile.sources[place]);
  const places = sources.map(({ file, line }) => `${file}:${line}`);
  return [kernel.name, kernel.kernel, ...hlo, ...places].join(" ").toLowerCase();
}

class KernelTable {
  constructor(profile) {
    this.profile = profile;
    this.columns = kernelColumns(profile);
    this.open = new Set();
    this.words = [];
    this.body = el("tbody");
    this.count = el("span.muted", { role: "status" });
    const sorter = sortableHead(this.columns, "device_seconds_per_step", () => this.draw());
    this.compare = sorter.compare;
    this.node = el(".scroll.long", el("table.kernels", sorter.head, this.body));
  }

  group(grouping) {
    this.grouping = grouping;
    this.children = treeOf(this.profile, grouping);
    for (const [group, rows] of this.children) {
      if (group?.share >= OPEN_SHARE && rows.length <= MOST_OPEN_ROWS) this.open.add(group);
    }
    this.restart();
  }

  search(text) {
    this.texts ??= this.profile.kernels.map((kernel) => searchText(kernel, this.profile));
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.restart();
  }

  restart() {
    this.limit = PAGE_ROWS;
    this.draw();
  }

  reveal(kernel) {
    const groups = this.profile.groupings[this.grouping] ?? [];
    for (let at = groups[kernel.groups?.[this.grouping]]; at; at = groups[at.parent])
      this.open.add(at);
    this.open.add(kernel);
    this.words = [];
    const place = this.lines().findIndex(({ row }) => row === kernel);
    this.limit = Math.max(this.limit, place + PAGE_ROWS / 4);
    this.draw(kernel).scrollIntoView({ block: "start" });
  }

  lines() {
    if (this.words.length > 0) {
      const matches = (_, i) => this.words.every((word) => this.texts[i].includes(word));
      const found = this.profile.kernels.filter(matches).sort(this.compare);
      return found.map((row) => ({ row, depth: 0, path: "" }));
    }
    const below = (group, depth, path) =>
      this.children
        .get(group)
        .toSorted(this.compare)
        .flatMap((row) => {
          const isOpen = this.children.has(row) && this.open.has(row);
          return [
            { row, depth, path },
            ...(isOpen ? below(row, depth + 1, `${path}${row.name}/`) : []),
          ];
        });
    return below(undefined, 0, "");
  }

  rowsOf({ row, depth, path }) {
    const isGroup = this.children.has(row);
    const isOpen = this.open.has(row);
    const name =
      !isGroup && `${row.name}/`.startsWith(path) ? row.name.slice(path.length) : row.name;
    const toggle = el(
      "button.toggle",
      {
        type: "button",
        "aria-expanded": String(isOpen),
        style: `--depth: ${depth}`,
        title: row.name,
      },
      name && el("span.name", name),
      el(name ? "span.muted" : "span", isGroup ? counted(row.kernels, "kernel") : row.kernel),
    );
    const onclick = () => {
      if (!this.open.delete(row)) this.open.add(row);
      this.draw(row);
    };
    const cells = this.columns.slice(1).map((column) => cellOf(column, row));
    const line = el(isGroup ? "tr.group" : "tr.kernel", { onclick }, el("td", toggle), cells);
    if (isGroup || !isOpen) return [line];
    const detail = el("td", { colspan: this.columns.length }, kernelDetail(row, this.profile));
    return [line, el("tr.opened", detail)];
  }

  /** Gives the line of `focused`, which gets the focus. */
  draw(focused) {
    const lines = this.lines();
    const shown = lines.slice(0, this.limit).map((line) => this.rowsOf(line));
    this.body.replaceChildren(...shown.flat());
    const showMore = () => {
      this.limit += PAGE_ROWS;
      this.draw();
    };
    if (lines.length > this.limit)
      this.body.append(moreRow(this.columns, lines.length - this.limit, showMore));
    const all = counted(this.profile.kernels.length, "kernel");
    this.count.textContent = this.words.length > 0 ? `${lines.length} of ${all}` : all;
    const line = shown[lines.findIndex(({ row }) => row === focused)]?.[0];
    line?.querySelector("button").focus({ preventScroll: true });
    return line;
  }
}

export function kernelsView(profile) {
  const kernels = new KernelTable(profile);
  const first = profile.groupings.scope.length > 0 ? "scope" : "none";
  kernels.group(first);
  const search = el("input", {
    type: "search",
    placeholder: "Search names, sizes, HLO and files",
    "aria-label": "Search the kernels",
    oninput: () => kernels.search(search.value),
  });
  const view = el(
    "section.card",
    el(
      ".toolbar",
      search,
      el("span.muted", "Group by"),
      choice("Group by", GROUPINGS, first, (grouping) => kernels.group(grouping)),
      el("span.spacer"),
      kernels.count,
      csvButton("kernels", profile.kernels),
      csvButton("scopes", profile.groupings.scope, "Scopes"),
    ),
    kernels.node,
  );
  view.reveal = (id) => {
    if (!profile.kernelsById.has(id)) return;
    search.value = "";
    kernels.reveal(profile.kernelsById.get(id));
  };
  return view;
}
