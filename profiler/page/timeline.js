import { legend } from "./charts.js";
import { button, choice, el, hideTip, onWidth, showTip } from "./dom.js";
import { BOUNDS, seconds } from "./format.js";
import { pickedKernel } from "./kernel_detail.js";
import { spanAfter, TimelineCanvas } from "./timeline_canvas.js";

const TIMELINE_HELP =
  "Scroll or W and S to zoom, drag or A and D to move, 0 to see it all. Click a kernel, or step through them with N and P.";

class TimelineControls {
  constructor(profile, onpick) {
    const canvas = el("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": `Timeline. ${TIMELINE_HELP}`,
    });
    this.plot = new TimelineCanvas(canvas, profile);
    this.onpick = onpick;
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.key(event));
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX, start: this.plot.start, moved: false };
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => {
      if (this.drag?.moved === false) this.pick(this.plot.hit(event.offsetX, event.offsetY));
    });
    canvas.addEventListener("lostpointercapture", () => {
      this.drag = undefined;
    });
    canvas.addEventListener("dblclick", (event) => {
      const { track, at } = this.plot.hit(event.offsetX, event.offsetY);
      if (at === undefined) return;
      const length = track.spans[at + 1];
      this.plot.show(track.spans[at] - 0.05 * length, 1.1 * length);
    });
    canvas.addEventListener("pointerleave", hideTip);
    addEventListener("themechange", () => this.plot.redraw());
  }

  get length() {
    return this.plot.end - this.plot.start;
  }

  zoom(factor, around = this.plot.start + this.length / 2) {
    this.plot.show(around - (around - this.plot.start) * factor, this.length * factor);
  }

  pan(share) {
    this.plot.show(this.plot.start + share * this.length, this.length);
  }

  fit() {
    this.plot.show(0, Infinity);
  }

  wheel(event) {
    if (event.offsetX < this.plot.left) return;
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.pan((pixels * event.deltaX) / this.plot.width);
    else this.zoom(1.003 ** (pixels * event.deltaY), this.plot.timeAt(event.offsetX));
  }

  key(event) {
    const actions = [
      [["w", "+", "=", "arrowup"], () => this.zoom(0.6)],
      [["s", "-", "arrowdown"], () => this.zoom(1 / 0.6)],
      [["a", "arrowleft"], () => this.pan(-0.2)],
      [["d", "arrowright"], () => this.pan(0.2)],
      [["0", "home"], () => this.fit()],
      [["n"], () => this.stepBy(1)],
      [["p"], () => this.stepBy(-1)],
    ];
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[1]();
  }

  stepBy(count) {
    const { plot } = this;
    const track = plot.picked?.track ?? plot.chart.tracks.find((each) => each.name === "Kernels");
    if (!track) return;
    const at = plot.picked ? plot.picked.at + 3 * count : spanAfter(track.spans, plot.start);
    const start = track.spans[at];
    if (start === undefined) return;
    if (start < plot.start || start >= plot.end) plot.show(start - this.length / 4, this.length);
    this.pick({ track, at });
  }

  pick({ track, at }) {
    if (at === undefined || track.labels) return;
    this.plot.picked = { track, at };
    this.plot.redraw();
    this.onpick(this.plot.subjectOf(track, at));
  }

  move(event) {
    const { plot, drag } = this;
    hideTip();
    if (drag) {
      drag.moved ||= Math.abs(event.offsetX - drag.x) > 3;
      if (drag.moved) plot.show(drag.start - (event.offsetX - drag.x) / plot.scale, this.length);
      return;
    }
    const { track, at } = plot.hit(event.offsetX, event.offsetY);
    if (track && !track.spans) {
      const { queue } = plot.chart;
      const sample = queue.findLastIndex(
        (time, i) => i % 2 === 0 && time <= plot.timeAt(event.offsetX),
      );
      if (sample >= 0) showTip(event, `Batches waiting: ${queue[sample + 1]}`);
    }
    if (at === undefined) return;
    const subject = plot.subjectOf(track, at);
    const [start, length] = track.spans.slice(at, at + 2).map((time) => seconds(time * 1e-9));
    showTip(
      event,
      subject.name,
      subject.kernel,
      `${track.name}: ${length} of ${this.clock} time, from ${start}`,
    );
  }
}

export function timelineView(profile) {
  const picked = pickedKernel(profile, TIMELINE_HELP);
  const controls = new TimelineControls(profile, picked.show);
  const { plot } = controls;
  const note = el("p.muted");
  const load = (clock) => {
    const chart = profile.timelines[clock];
    controls.clock = clock;
    plot.load(chart);
    const extent = chart.is_whole
      ? `The whole run: ${seconds(chart.total_seconds)}`
      : `The first ${seconds(chart.end * 1e-9)} of ${seconds(chart.total_seconds)}`;
    note.textContent =
      clock === "device"
        ? `${extent} of device time. A unit's bar shows for how long it is busy in a kernel; its place within the kernel is only a sketch.`
        : `${extent} of wall time. The emulator has no DMA, MXUs or links to show.`;
  };
  load("device");
  const clocks = choice("Clock", { device: "Device time", wall: "Wall time" }, "device", load);
  if (!profile.timelines.wall) {
    Object.assign(clocks.lastChild, { disabled: true, title: "No kernel was run and timed" });
  }
  const frame = onWidth(el(".plot", plot.canvas), (width) => {
    plot.width = width;
    plot.draw();
  });
  const toolbar = el(
    ".toolbar",
    clocks,
    button("Zoom in", () => controls.zoom(0.4)),
    button("Zoom out", () => controls.zoom(2.5)),
    button("Fit", () => controls.fit()),
    el("span.spacer"),
    el("span.muted", "Kernels bound by"),
    legend(BOUNDS),
  );
  return [el("section.card", toolbar, frame, note), picked];
}
