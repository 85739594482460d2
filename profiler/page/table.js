import { button, el } from "./dom.js";
import { number } from "./format.js";

export const PAGE_ROWS = 200;

/** As the command line writes it: an apostrophe keeps text from being taken for a formula. */
function csvOf(rows) {
  const isScalar = (value) => value === null || typeof value !== "object";
  const columns = Object.keys(rows[0]).filter((key) => isScalar(rows[0][key]));
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    return `"${/^[=+\-@\t\r]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
  };
  const lines = [columns, ...rows.map((row) => columns.map((key) => cell(row[key])))];
  return lines.map((line) => `${line.join(",")}\n`).join("");
}

export function csvButton(name, rows, label = "CSV") {
  if (rows.length === 0) return undefined;
  const download = () => {
    const href = URL.createObjectURL(new Blob([csvOf(rows)], { type: "text/csv" }));
    el("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const node = button(`↓ ${label}`, download, ".quiet");
  node.title = `Save ${name}.csv`;
  return node;
}

/**
 * A heading whose buttons sort. Each column is {key, title, clock, text, format, cell}: `text`
 * marks one that is not a number, `format` takes its value, and `cell` its whole row.
 */
export function sortableHead(columns, sortedBy, onsort) {
  let key = sortedBy;
  let sign = -1;
  const mark = () => {
    for (const [i, cell] of cells.entries()) {
      cell.ariaSort = columns[i].key !== key ? null : sign > 0 ? "ascending" : "descending";
    }
  };
  const cells = columns.map((column) => {
    const sort = () => {
      sign = column.key === key ? -sign : column.text ? 1 : -1;
      key = column.key;
      mark();
      onsort();
    };
    const label = [el("span.title", column.title), column.clock && el("small", column.clock)];
    return el(column.text ? "th" : "th.number", { scope: "col" }, button(label, sort));
  });
  mark();
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => {
    const [x, y] = [a[key] ?? undefined, b[key] ?? undefined];
    if (x === undefined || y === undefined) return (x === undefined) - (y === undefined);
    return sign * (typeof x === "string" ? collator.compare(x, y) : x - y);
  };
  return { head: el("thead", el("tr", cells)), compare };
}

export function cellOf(column, row) {
  const value = row[column.key] ?? undefined;
  const format = column.format ?? (column.text ? String : number);
  const content = column.cell ? column.cell(row) : value === undefined ? "" : format(value);
  return el(column.text ? "td" : "td.number", content);
}

export function moreRow(columns, left, onclick) {
  const label = `Show more (${number(left)} left)`;
  return el("tr.more", el("td", { colspan: columns.length }, button(label, onclick, ".quiet")));
}

export function table(columns, rows, sortedBy, firstRows = PAGE_ROWS) {
  const body = el("tbody");
  let limit = firstRows;
  const showMore = () => {
    limit += PAGE_ROWS;
    draw();
  };
  const draw = () => {
    const shown = rows.toSorted(compare).slice(0, limit);
    const lineOf = (row) =>
      el(
        "tr",
        columns.map((column) => cellOf(column, row)),
      );
    body.replaceChildren(...shown.map(lineOf));
    if (rows.length > limit) body.append(moreRow(columns, rows.length - limit, showMore));
  };
  const { head, compare } = sortableHead(columns, sortedBy, draw);
  draw();
  return el(".scroll", el("table", head, body));
}
