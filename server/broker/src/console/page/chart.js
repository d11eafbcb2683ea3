// A line chart of the last few minutes.

import { html, svg } from "./dom.js";

export const SPAN_SECONDS = 120;

/** Points further apart than this are not joined: nobody was looking between them. */
const GAP_SECONDS = 10;

/** @typedef {{ label: string, points: [seconds: number, value: number | null][] }} Series */

/**
 * The least of 1, 2, 5, 10, 20, ... times a power of `base` that is at or above `value`.
 * @param {number} value
 * @param {number} base
 */
function ceiling(value, base) {
  const unit = base ** Math.floor(Math.log(value) / Math.log(base));
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500];
  return unit * (steps.find((step) => step * unit >= value) ?? base);
}

/**
 * @param {Series} series
 * @param {number} top
 */
function outline({ points }, top) {
  const now = points.at(-1)?.[0] ?? 0;
  const steps = points.map(([seconds, value], index) => {
    if (value === null) return "";
    const [earlier, earlierValue] = points[index - 1] ?? [0, null];
    const place = `${(SPAN_SECONDS + seconds - now).toFixed(2)} ${(1 - value / top).toFixed(3)}`;
    return earlierValue !== null && seconds - earlier < GAP_SECONDS ? `L${place}` : `M${place}h0`;
  });
  return steps.join("");
}

/**
 * @param {string} title
 * @param {{ format: (value: number | null) => string, least: number, base: number }} scale
 * @param {Series[]} series One or two.
 */
export function chart(title, { format, least, base }, series) {
  const tones = ["first", "second"];
  const values = series.flatMap(({ points }) => points.map(([, value]) => value ?? 0));
  const top = ceiling(Math.max(least, ...values), base);
  const keys = series.map(({ label, points }, at) =>
    html("span", { class: `key ${tones[at]}` }, `${label} ${format(points.at(-1)?.[1] ?? null)}`),
  );
  const lines = series.map((one, at) => svg("path", { class: tones[at], d: outline(one, top) }));
  const frame = { class: "plot", viewBox: `0 0 ${SPAN_SECONDS} 1`, preserveAspectRatio: "none" };
  const times = [`${SPAN_SECONDS / 60} min ago`, "now"].map((text) => html("span", {}, text));
  return html(
    "figure",
    { class: "card" },
    html("figcaption", {}, html("strong", {}, title), ...keys),
    html("div", { class: "axis" }, format(top)),
    svg("svg", { ...frame, role: "img", "aria-label": title }, ...lines),
    html("div", { class: "axis" }, ...times),
  );
}
