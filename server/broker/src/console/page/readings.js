// The broker gives counters. Rates, and their history, are worked out here.

import { SPAN_SECONDS } from "./chart.js";

/** @import { Counters, Summary } from "./api.js" */
/** @typedef {{ summary: Summary, rates: Counters[] | null }} Reading Rates are by core. */

/** Over less time than this, as between two keystrokes, a rate is mostly noise. */
const LEAST_SECONDS = 1;

/** @type {Reading[]} The oldest first. */
export const readings = [];

/** @param {Summary} summary */
export function remember(summary) {
  const last = readings.at(-1)?.summary;
  if (last === undefined || last.process !== summary.process) {
    readings.splice(0, readings.length, { summary, rates: null });
    return;
  }
  const seconds = summary.clock_seconds - last.clock_seconds;
  if (seconds < LEAST_SECONDS) return;
  const rates = summary.cores.map(({ counters }, core) => {
    /** @param {keyof Counters} name */
    const rate = (name) => (counters[name] - last.cores[core].counters[name]) / seconds;
    return {
      bytes_in: rate("bytes_in"),
      bytes_out: rate("bytes_out"),
      records_in: rate("records_in"),
      busy_seconds: rate("busy_seconds"),
    };
  });
  readings.push({ summary, rates });
  while (readings[0].summary.clock_seconds < summary.clock_seconds - SPAN_SECONDS) {
    readings.shift();
  }
}
