// What every view starts with: whose console this is, and whether all is well.

import { html } from "./dom.js";
import { counted, moment } from "./format.js";
import { badge, link, muted } from "./parts.js";

/** @import { Finding, Summary, Trouble } from "./api.js" */
/** @import { Tone } from "./parts.js" */

const VERDICTS = { warning: "Degraded", critical: "Unhealthy" };

/** @param {Summary} summary */
export function identity({ node, version, cluster }) {
  return [html("strong", {}, `Broker ${node}`), ` of cluster ${cluster.id} · version ${version}`];
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {string} detail
 * @param {Element | null} list
 */
function banner(tone, title, detail, list = null) {
  const parts = [html("strong", {}, title), muted(detail), list];
  return { title, banner: html("div", { class: `verdict ${tone}` }, ...parts) };
}

/** @param {Finding} finding */
function line({ severity, scope, text }) {
  const whose = badge(severity, scope === "broker" ? "This broker" : "Cluster");
  const list = scope === "partitions" ? link("topics", { only: "troubled" }, "Show topics") : null;
  return html("li", {}, whose, ` ${text} `, list);
}

/** @param {Summary} summary */
export function verdict({ findings, cluster }) {
  if (findings.length > 0) {
    const worst = findings[0].severity;
    const list = html("ul", {}, ...findings.map(line));
    return banner(worst, VERDICTS[worst], counted(findings.length, "finding"), list);
  }
  const brokers = `${counted(cluster.brokers.length, "broker")} up`;
  return banner(
    "good",
    "Healthy",
    `${brokers}, every replica in sync, and room on this one's disks.`,
  );
}

/**
 * @param {unknown} error
 * @param {Date | null} answeredAt
 */
export function unreachable(error, answeredAt) {
  const cause = error instanceof Error ? error.message : String(error);
  const age = answeredAt ? ` What is shown dates from ${moment(answeredAt.getTime())}.` : "";
  return banner("critical", "Cannot reach this broker", `${cause}${age} Trying again.`);
}

/**
 * The worst that is true of a topic's partitions, or of one.
 * @param {Trouble} trouble
 * @param {boolean} isCounted
 */
export function condition({ leaderless, under_minimum, under_replicated }, isCounted) {
  /** @type {[number, Tone, string][]} */
  const kinds = [
    [leaderless, "critical", "leaderless"],
    [under_minimum, "critical", "under minimum"],
    [under_replicated, "warning", "under-replicated"],
  ];
  const worst = kinds.find(([partitions]) => partitions > 0);
  if (worst === undefined) return badge("good", "in sync");
  return badge(worst[1], isCounted ? `${worst[0]} ${worst[2]}` : worst[2]);
}
