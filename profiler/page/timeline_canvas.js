import { ticks } from "./charts.js";

const RULER = 40;
const ROW = 28;
const BAR = 22;
const GROUP_GAP = 24;
// Narrower spans are summed into the columns of pixels that they touch.
const LEAST_WIDTH = 2;
const LEAST_LETTERS = 7;

/** The place in a flat list of spans, three numbers each, of the first that ends after `time`. */
export function spanAfter(spans, time) {
  let [low, high] = [0, spans.length / 3];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[3 * middle] + spans[3 * middle + 1] > time) high = middle;
    else low = middle + 1;
  }
  return 3 * low;
}

/** With as many digits as tell it from its neighbours. */
function tickLabel(time, step, end) {
  const at = Math.min(Math.max(Math.floor(Math.log10(end) / 3), 0), 3);
  const digits = Math.max(3 * at - Math.floor(Math.log10(step) + 1e-9), 0);
  return `${(time / 1000 ** at).toFixed(digits)} ${["ns", "µs", "ms", "s"][at]}`;
}

/** Draws one clock's tracks from `start` to `end`, which are in nanoseconds. */
export class TimelineCanvas {
  constructor(canvas, profile) {
    this.canvas = canvas;
    this.profile = profile;
    this.width = 0;
  }

  load(chart) {
    this.chart = chart;
    const tracks = [...chart.tracks];
    if (chart.queue.length > 0) {
      const depths = chart.queue.filter((_, i) => i % 2);
      const deepest = Math.max(...depths, 1);
      const queue = { group: "Host", name: `Queue, 0 to ${deepest}`, deepest };
      tracks.splice(tracks.findLastIndex((track) => track.group === "Host") + 1, 0, queue);
    }
    let y = RULER;
    this.rows = tracks.map((track, i) => {
      const opensGroup = track.group !== tracks[i - 1]?.group && track.group !== "Run";
      y += ROW + (opensGroup ? GROUP_GAP : 0);
      return { track, y: y - ROW, opensGroup };
    });
    this.height = y + 6;
    this.picked = undefined;
    this.show(0, chart.focus);
  }

  get left() {
    return this.width < 600 ? 88 : 116;
  }
  get scale() {
    return (this.width - this.left) / (this.end - this.start);
  }
  xOf(time) {
    return this.left + (time - this.start) * this.scale;
  }
  timeAt(x) {
    return this.start + (x - this.left) / this.scale;
  }

  show(start, length) {
    const whole = Math.max(this.chart.end, 1);
    const kept = Math.min(Math.max(length, 20, whole * 1e-12), whole);
    this.start = Math.min(Math.max(start, 0), whole - kept);
    this.end = this.start + kept;
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  /** What the span at that place of a track stands for: a label or a kernel. */
  subjectOf(track, at) {
    const name = track.spans[at + 2];
    return track.labels ? track.labels[name] : this.profile.kernelsById.get(name);
  }

  draw() {
    if (this.width === 0) return;
    const { canvas } = this;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    canvas.style.height = `${this.height}px`;
    canvas.dataset.range = `${this.start} ${this.end}`;
    const style = getComputedStyle(canvas);
    const colours = {};
    this.colour = (name) => {
      colours[name] ??= style.getPropertyValue(`--${name}`);
      return colours[name];
    };
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.textBaseline = "middle";
    this.pen.font = `12px ${style.fontFamily}`;
    this.drawRuler();
    for (const { track, y, opensGroup } of this.rows) {
      if (opensGroup) {
        this.box("line", 0, y - GROUP_GAP + 1, this.width, 1);
        this.text("muted", track.group.toUpperCase(), 0, y - 10);
      }
      this.text("text", track.name, 0, y + BAR / 2, this.left - 8);
      if (track.spans) this.drawSpans(track, y);
      else this.drawQueue(track, y);
    }
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  text(colour, text, x, y, room = Infinity) {
    const fits = Math.floor((text.length * room) / this.pen.measureText(text).width);
    if (fits < Math.min(text.length, LEAST_LETTERS)) return;
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillText(fits < text.length ? `${text.slice(0, fits - 2)}…` : text, x, y);
  }

  drawRuler() {
    const room = this.width - this.left;
    const whole = Math.max(this.chart.end, 1);
    const shown = Math.max((room * (this.end - this.start)) / whole, 3);
    this.box("line", this.left, 2, room, 4);
    this.box("muted", this.left + (room * this.start) / whole, 2, shown, 4);
    const times = ticks(this.start, this.end, room / 120);
    const step = times.length > 1 ? times[1] - times[0] : this.end - this.start;
    for (const time of times) {
      const x = Math.round(this.xOf(time));
      this.box("line", x, 14, 1, this.height);
      if (x < this.width - 60) this.text("muted", tickLabel(time, step, this.end), x + 5, 22);
    }
  }

  drawSpans(track, y) {
    const { spans } = track;
    const columns = new Map();
    for (let at = spanAfter(spans, this.start); spans[at] < this.end; at += 3) {
      const x = Math.max(this.xOf(spans[at]), this.left);
      const width = Math.min(this.xOf(spans[at] + spans[at + 1]), this.width) - x;
      const subject = this.subjectOf(track, at);
      const unit = subject.unit ?? (track.unit || (subject.bound ?? "launch"));
      if (width >= LEAST_WIDTH) {
        this.box(unit, x, y, width - (width > 4 ? 1 : 0), BAR);
        const ink = unit === "scope" ? "text" : "on-unit";
        if (width > 20) this.text(ink, subject.name, x + 3, y + BAR / 2 + 1, width - 6);
        continue;
      }
      for (let pixel = Math.floor(x); pixel < x + width; pixel++) {
        const part = Math.min(pixel + 1, x + width) - Math.max(pixel, x);
        const column = columns.get(pixel) ?? { cover: 0, widest: 0 };
        if (part > column.widest) Object.assign(column, { widest: part, unit });
        column.cover += part;
        columns.set(pixel, column);
      }
    }
    // The device's tracks are dense, so their shade shows how busy they are. The host's are sparse.
    const faintest = track.group === "Host" ? 0.7 : 0.15;
    for (const [pixel, { cover, unit }] of columns) {
      this.pen.globalAlpha = Math.min(faintest + cover, 1);
      this.box(unit ?? "launch", pixel, y, 1, BAR);
    }
    this.pen.globalAlpha = 1;
    if (this.picked?.track === track) this.drawPick(spans, this.picked.at, y);
  }

  drawPick(spans, at, y) {
    const x = Math.max(this.xOf(spans[at]), this.left);
    const width = Math.min(this.xOf(spans[at] + spans[at + 1]), this.width) - x;
    if (width < 0) return;
    this.pen.strokeStyle = this.colour("text");
    this.pen.lineWidth = 2;
    this.pen.strokeRect(x, y - 1, width, BAR + 2);
  }

  drawQueue(track, y) {
    const { queue } = this.chart;
    this.box("line", this.left, y + BAR - 1, this.width, 1);
    for (let at = 0; at < queue.length; at += 2) {
      const x = Math.max(this.xOf(queue[at]), this.left);
      const width = Math.min(this.xOf(queue[at + 2] ?? this.chart.end), this.width) - x;
      const height = (BAR * queue[at + 1]) / track.deepest;
      if (width > 0) this.box("queue", x, y + BAR - height, width + 0.5, height);
    }
  }

  /** The track at a point and, if there is one within a pixel or two, the place of its span. */
  hit(x, y) {
    const track = this.rows.find((row) => y >= row.y && y < row.y + ROW)?.track;
    if (!track || x < this.left) return {};
    if (!track.spans) return { track };
    const exact = spanAfter(track.spans, this.timeAt(x));
    const at =
      track.spans[exact] <= this.timeAt(x) ? exact : spanAfter(track.spans, this.timeAt(x - 2));
    return { track, at: track.spans[at] <= this.timeAt(x + 2) ? at : undefined };
  }
}
