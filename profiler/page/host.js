import { shareCell } from "./charts.js";
import { card, clock, el, emptyView } from "./dom.js";
import { capitalised, counted, number, percent, seconds } from "./format.js";
import { csvButton, table } from "./table.js";

function stagesTable(host) {
  const columns = [
    {
      key: "stage",
      title: "Stage",
      text: true,
      cell: (row) => [capitalised(row.stage), !row.parallel && el("small", " serial")],
    },
    { key: "cpu_seconds_per_step", title: "CPU time", clock: "per step", format: seconds },
    {
      key: "share",
      title: "Share",
      clock: "of CPU time",
      cell: (row) => shareCell(row.share, "host"),
    },
    host.wall && {
      key: "wall_seconds_per_step",
      title: "Wall time",
      clock: "per step",
      format: seconds,
    },
  ];
  return [
    table(columns.filter(Boolean), host.stages, "cpu_seconds_per_step"),
    host.stages.some((row) => row.stage === "enqueuing") &&
      el("small", "Wall time is the workers'. CPU time also counts handing each batch over."),
  ];
}

function clocksTable(host) {
  const clocks = ["device", "wall"].filter((which) => host[which]);
  const line = ([key, label, format]) =>
    el(
      "tr",
      el("td", label),
      clocks.map((which) => el("td.number", format(host[which][key]))),
    );
  const lines = [
    ["seconds", "A step takes", seconds],
    ["compute_seconds", "The device computes", seconds],
    ["stall_seconds", "The device waits", seconds],
    ["host_seconds", "The host prepares a batch", seconds],
    ["transfer_seconds", "The batch is moved", seconds],
    ["overlap", "Input overlaps compute by", percent],
    ["mean_queue", "Batches in the queue", number],
  ];
  const head = el(
    "tr",
    el("td"),
    clocks.map((which) => el("th.number", { scope: "col" }, clock(which))),
  );
  return el(".scroll", el("table", el("thead", head), el("tbody", lines.map(line))));
}

function otherHostsTable(host) {
  const rows = [...Map.groupBy(host.other_hosts, (other) => other.host_workers).values()];
  const cell = (other) => {
    const isThis =
      other.host_workers === host.host_workers && other.queue_depth === host.queue_depth;
    return el(
      isThis ? "td.number.heat.current" : "td.number.heat",
      { style: `--heat: ${45 * other.input_wait}%` },
      seconds(other.device_seconds_per_step),
      el("span.muted", percent(other.input_wait)),
    );
  };
  const title = ({ queue_depth: depth }) =>
    el("th.number", { scope: "col" }, depth === 0 ? "No prefetch" : `Queue of ${depth}`);
  const line = (row) => el("tr", el("td", counted(row[0].host_workers, "worker")), row.map(cell));
  return [
    el(
      "p.muted",
      "A step in a long run, and the share of it spent waiting for input. This run's host is outlined.",
    ),
    el(
      ".scroll",
      el("table", el("thead", el("tr", el("td"), rows[0].map(title))), el("tbody", rows.map(line))),
    ),
  ];
}

export function hostView({ host }) {
  if (!host) {
    return emptyView(
      "No input pipeline was run",
      "To see the host's time by stage, profile `systola train` or a run of a program with an infeed. ",
      "To see whether a host would keep up with this program, profile `systola overlap`.",
    );
  }
  const setting = `${counted(host.host_workers, "worker")}, and a queue of ${host.queue_depth}`;
  return [
    card(
      "Does the host keep up?",
      [setting, clock("device")],
      el("p.lead", `${capitalised(host.verdict)}.`),
    ),
    el(
      ".columns",
      card("Time by pipeline stage", csvButton("host", host.stages), stagesTable(host)),
      card("Input and compute", "for each step", clocksTable(host)),
    ),
    host.other_hosts.length > 0 &&
      card("With another host", clock("device"), otherHostsTable(host)),
  ];
}
