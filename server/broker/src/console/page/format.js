// Numbers as text. Null is a figure that this broker does not have.

export const UNKNOWN = "–";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {number} value */
function threeDigits(value) {
  return value >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

/** @param {number | string | null} value Offsets come as text, since they may pass 2^53. */
export function count(value) {
  if (value === null) return UNKNOWN;
  return (typeof value === "string" ? BigInt(value) : Math.round(value)).toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number | null} value */
export function bytes(value) {
  if (value === null) return UNKNOWN;
  if (value < 1024) return `${Math.round(value)} B`;
  const power = Math.min(Math.floor(Math.log2(value) / 10), BYTE_UNITS.length - 1);
  return `${threeDigits(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** @param {number | null} value */
export function byteRate(value) {
  return value === null ? UNKNOWN : `${bytes(value)}/s`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds < 1e-3) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 1) return `${threeDigits(seconds * 1e3)} ms`;
  if (seconds < 120) return `${threeDigits(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${count(seconds / 86400)} days`;
}

/** @param {number | null} share */
export function percent(share) {
  return share === null ? UNKNOWN : `${Math.round(share * 100)}%`;
}

/** @param {number | null} ms Since 1970. A client may have set it to anything. */
export function moment(ms) {
  const date = new Date(ms ?? Number.NaN);
  if (Number.isNaN(date.getTime())) return UNKNOWN;
  return date
    .toISOString()
    .replace("T", " ")
    .replace(/\.\d+Z$/, " UTC");
}
