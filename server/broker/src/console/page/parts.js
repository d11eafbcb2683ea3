// The pieces that views are made of.

import { html, svg } from "./dom.js";
import { count, percent } from "./format.js";
import { addressOf, addressWith } from "./route.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./api.js" */
/** @typedef {"good" | "warning" | "critical" | "plain"} Tone */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {boolean} [isNumber]
 * @property {string} [opens] The heading over this column and those after it.
 */

/** @param {string} text Chosen by a client. Its writing direction stays within the element. */
export function name(text) {
  return text === "" ? muted("(empty)") : html("bdi", { title: text }, text);
}

/** @param {Child[]} children */
export function muted(...children) {
  return html("span", { class: "muted" }, ...children);
}

/** @param {Child[]} children */
export function spaced(...children) {
  return html("span", { class: "spaced" }, ...children);
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {Child} label
 */
export function link(path, query, label) {
  return html("a", { href: addressOf(path, query) }, label);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return html("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {number} share
 * @param {Tone | "first"} tone
 */
export function gauge(share, tone) {
  const filled = svg("rect", { width: percent(share), height: "100%" });
  return spaced(
    svg("svg", { class: `bar ${tone}`, "aria-hidden": "true" }, filled),
    percent(share),
  );
}

/**
 * @param {string} title
 * @param {Child[]} scope Whose figures follow.
 */
export function heading(title, ...scope) {
  return html("div", { class: "heading" }, html("h2", {}, title), muted(...scope));
}

/** @param {Child[]} steps The way to this view, ending with its own name. */
export function trail(...steps) {
  return html("h1", {}, ...steps.flatMap((step, at) => (at > 0 ? [muted(" / "), step] : [step])));
}

/** @param {Child[]} children */
export function notice(...children) {
  return html("div", { class: "card empty" }, ...children);
}

/** @param {[label: string, value: Child, tone?: Tone][]} figures */
export function tiles(figures) {
  const cards = figures.map(([label, value, tone]) =>
    html("div", { class: "card" }, html("dt", {}, label), html("dd", { class: tone ?? "" }, value)),
  );
  return html("dl", { class: "tiles" }, ...cards);
}

/**
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
export function table(label, rows, columns) {
  const classes = columns.map(({ isNumber, opens }, index) =>
    [isNumber ? "number" : "", opens && index > 0 ? "divided" : ""].join(" ").trim(),
  );
  const starts = columns.flatMap(({ opens }, index) => (opens ? [index] : []));
  const groups = starts.map((start, nth) => {
    const colspan = String((starts[nth + 1] ?? columns.length) - start);
    const attributes = { scope: "colgroup", colspan, class: nth > 0 ? "divided" : "" };
    return html("th", attributes, columns[start].opens ?? null);
  });
  const titles = columns.map(({ title }, at) => html("th", { class: classes[at] }, title));
  const lines = rows.map((row) =>
    html("tr", {}, ...columns.map(({ cell }, at) => html("td", { class: classes[at] }, cell(row)))),
  );
  const groupLine = groups.length > 0 ? html("tr", {}, ...groups) : null;
  const head = html("thead", {}, groupLine, html("tr", {}, ...titles));
  const whole = html("table", { "aria-label": label }, head, html("tbody", {}, ...lines));
  return html("div", { class: "card" }, whole);
}

/**
 * One page of a list that the broker keeps, and the way to the others.
 * @template Row
 * @param {string} label
 * @param {Page<Row> & { parameter?: string }} page A view's second list names its own parameter.
 * @param {string} ifEmpty
 * @param {Column<Row>[]} columns
 */
export function pagedTable(label, page, ifEmpty, columns) {
  if (page.total === 0) return notice(ifEmpty);
  /** @type {(text: string, number: number) => Child} */
  const turn = (text, number) =>
    number >= 1 && number <= page.pages && number !== page.number
      ? html("a", { href: addressWith({ [page.parameter ?? "page"]: String(number) }) }, text)
      : html("span", {}, text);
  const range = `${count(page.skipped + 1)}–${count(page.skipped + page.rows.length)}`;
  const pager = html(
    "div",
    { class: "pager" },
    html("span", {}, `${range} of ${count(page.total)}`),
    turn("First", 1),
    turn("Previous", page.number - 1),
    turn("Next", page.number + 1),
    turn("Last", page.pages),
  );
  return html("div", {}, table(label, page.rows, columns), page.pages > 1 ? pager : null);
}
