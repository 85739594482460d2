import { shareCell } from "./charts.js";
import { card, clock, el, emptyView, figure } from "./dom.js";
import { bytes, capitalised, counted, metric, number, seconds } from "./format.js";
import { kernelLink } from "./navigation.js";
import { csvButton, table } from "./table.js";

export function podView(profile) {
  const { pod } = profile;
  if (!pod) {
    return emptyView(
      "This is one device",
      "With `--devices N` or `--topology AxB`, or a sharded function in Python, this view shows the traffic on each link, and which collectives the device waits for.",
    );
  }
  const each = profile.host ? "per step" : "per call";
  const slices = pod.slices > 1 ? `${pod.slices} slices, each ` : "";
  const links = [
    { key: "link", title: "Link", text: true, format: capitalised },
    { key: "shape", title: "Shape", text: true },
    { key: "bytes_per_step", title: "Sent", clock: each, format: bytes },
    {
      key: "share",
      title: "Share",
      clock: "of the traffic",
      cell: (row) => shareCell(row.share, "link"),
    },
    {
      key: "bytes_per_device_second",
      title: "Mean rate",
      clock: "in device time",
      format: (rate) => metric(rate, "B/s"),
    },
  ];
  const collectives = [
    {
      key: "kernel",
      title: "Collective",
      text: true,
      cell: (row) => kernelLink(profile.kernelsById.get(row.id)),
    },
    { key: "runs_per_step", title: "Runs", clock: each },
    { key: "bytes_per_step", title: "Sent", clock: each, format: bytes },
    {
      key: "link_seconds_per_step",
      title: "On the links",
      clock: `device time ${each}`,
      format: seconds,
    },
    {
      key: "exposed_seconds_per_step",
      title: "Waited for",
      clock: `device time ${each}`,
      format: seconds,
    },
  ];
  return [
    card(
      `${capitalised(`${slices}a ${pod.topology}`)}`,
      "figures are for one device",
      el(
        ".figures",
        figure("Devices", number(pod.devices), `on ${counted(pod.hosts, "host")}`),
        figure("Sent by each", bytes(pod.bytes_per_step), each),
        figure(`Waited for, ${each}`, seconds(pod.exposed_seconds_per_step), clock("device")),
        figure(
          `Hidden behind work, ${each}`,
          seconds(pod.hidden_seconds_per_step),
          clock("device"),
        ),
      ),
    ),
    card(
      "Traffic by link",
      csvButton("links", pod.links),
      table(links, pod.links, "bytes_per_step"),
    ),
    pod.collectives.length > 0 &&
      card(
        "Collectives",
        csvButton("collectives", pod.collectives),
        el(
          "p.muted",
          "Where collectives overlap on the links, that time is counted for the first. A wait includes any queue behind earlier ones, so it can exceed the time on the links.",
        ),
        table(collectives, pod.collectives, "exposed_seconds_per_step", 15),
      ),
  ];
}
