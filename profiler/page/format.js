function scaled(value, base, units) {
  let rest = value;
  let at = 0;
  for (; Math.abs(rest) >= 999.5 && at < units.length - 1; at++) rest /= base;
  return `${Number(rest.toPrecision(3)).toLocaleString("en-US")}\u00a0${units[at]}`;
}

export function seconds(value) {
  return value === 0 ? "0" : scaled(value * 1e9, 1000, ["ns", "µs", "ms", "s"]);
}

export function bytes(value) {
  return value === 0
    ? "0"
    : scaled(Math.ceil(value), 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/** With a decimal prefix, as in metric(2e12, "FLOP/s"). */
export function metric(value, unit) {
  const units = ["", "k", "M", "G", "T", "P", "E"].map((prefix) => prefix + unit);
  return scaled(value, 1000, units);
}

export function number(value) {
  const digits = value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", digits);
}

export function percent(share) {
  const value = 100 * share;
  if (value > 0 && value < 0.01) return "<0.01%";
  return `${value.toFixed(value === 0 || value >= 9.95 ? 0 : value >= 1 ? 1 : 2)}%`;
}

export function signed(value, format) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const BOUNDS = { mxu: "MXU", vector: "Vector", hbm: "HBM", link: "Links", launch: "Launch" };
