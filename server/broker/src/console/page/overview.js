// The cluster in brief, then this broker's cores and disks.

import { chart } from "./chart.js";
import { html } from "./dom.js";
import { byteRate, bytes, count, duration, percent, UNKNOWN } from "./format.js";
import { badge, gauge, heading, muted, name, spaced, table, tiles } from "./parts.js";
import { readings } from "./readings.js";

/** @import { Broker, Counters, Disk, Summary } from "./api.js" */
/** @import { Series } from "./chart.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Reading } from "./readings.js" */

/** @type {Record<Broker["standing"], [Tone, string]>} */
const STANDINGS = {
  active: ["good", "up"],
  stopping: ["warning", "stopping"],
  fenced: ["critical", "down"],
};

const BUSY_SHARE = 0.85;

/** @param {Summary} summary */
export function overview(summary) {
  return [
    heading("Cluster", `All brokers, as broker ${summary.node} knows them`),
    clusterTiles(summary),
    brokers(summary),
    heading(
      `Broker ${summary.node}`,
      "This broker alone. Latencies are over the last 30 to 60 seconds.",
    ),
    charts(),
    cores(summary),
    disks(summary),
  ];
}

/** @param {Summary} summary */
function clusterTiles({ cluster: { brokers, topics, partitions, trouble } }) {
  const up = brokers.filter((broker) => broker.standing === "active").length;
  /** @type {(faults: number, tone: Tone) => Tone | undefined} */
  const ifAny = (faults, tone) => (faults > 0 ? tone : undefined);
  return tiles([
    ["Brokers up", `${up} of ${brokers.length}`, ifAny(brokers.length - up, "warning")],
    ["Topics", count(topics)],
    ["Partitions", count(partitions)],
    ["Leaderless", count(trouble.leaderless), ifAny(trouble.leaderless, "critical")],
    ["Under minimum", count(trouble.under_minimum), ifAny(trouble.under_minimum, "critical")],
    [
      "Under-replicated",
      count(trouble.under_replicated),
      ifAny(trouble.under_replicated, "warning"),
    ],
  ]);
}

/** @param {Summary} summary */
function brokers({ node, cluster }) {
  /** @param {Broker} broker */
  const state = ({ id, standing, is_draining }) =>
    spaced(
      badge(...STANDINGS[standing]),
      id === cluster.controller ? badge("plain", "controller") : null,
      is_draining ? badge("plain", "draining") : null,
    );
  return table("Brokers", cluster.brokers, [
    {
      title: "Broker",
      cell: ({ id }) => spaced(String(id), id === node ? muted("this one") : null),
    },
    { title: "State", cell: state },
    { title: "Address", cell: (it) => name(it.addresses.join(", ")) },
    { title: "Rack", cell: (it) => (it.rack === null ? UNKNOWN : name(it.rack)) },
    { title: "Leads", isNumber: true, cell: (it) => count(it.leaders) },
    { title: "Replicas", isNumber: true, cell: (it) => count(it.replicas) },
  ]);
}

/**
 * @param {string} label
 * @param {(reading: Reading) => number | null} pick
 * @returns {Series}
 */
function series(label, pick) {
  return { label, points: readings.map((it) => [it.summary.clock_seconds, pick(it)]) };
}

/** @param {Counters} rate Its two readings are not taken at quite the times that the clock says. */
function busyShare(rate) {
  return Math.min(rate.busy_seconds, 1);
}

function charts() {
  /** @type {(counter: keyof Counters) => (reading: Reading) => number | null} */
  const total = (counter) => (it) =>
    it.rates?.reduce((sum, core) => sum + core[counter], 0) ?? null;
  const throughput = chart("Throughput", { format: byteRate, least: 1024, base: 1024 }, [
    series("In", total("bytes_in")),
    series("Out", total("bytes_out")),
  ]);
  const latency = chart("Latency, p99", { format: duration, least: 0.001, base: 10 }, [
    series("Produce", (it) => it.summary.produce.p99),
    series("Fetch", (it) => it.summary.fetch.p99),
  ]);
  const load = chart("Load", { format: percent, least: 1, base: 10 }, [
    series("Busiest core", ({ rates }) => rates && Math.max(...rates.map(busyShare))),
    series(
      "Mean",
      ({ rates }) => rates?.reduce((sum, it) => sum + busyShare(it) / rates.length, 0) ?? null,
    ),
  ]);
  return html("div", { class: "charts" }, throughput, latency, load);
}

/** @param {Summary} summary */
function cores({ cores }) {
  const rates = readings.at(-1)?.rates;
  const rows = cores.map((core, at) => ({ ...core, rate: rates?.[at] }));
  /** @param {number} share */
  const busy = (share) => gauge(share, share > BUSY_SHARE ? "warning" : "first");
  return table("Cores", rows, [
    { title: "Core", cell: (it) => String(it.id) },
    { title: "Busy", cell: (it) => (it.rate ? busy(busyShare(it.rate)) : UNKNOWN) },
    { title: "Replicas", isNumber: true, cell: (it) => count(it.replicas) },
    { title: "Records in/s", isNumber: true, cell: (it) => count(it.rate?.records_in ?? null) },
    { title: "In/s", isNumber: true, cell: (it) => bytes(it.rate?.bytes_in ?? null) },
    { title: "Out/s", isNumber: true, cell: (it) => bytes(it.rate?.bytes_out ?? null) },
    { title: "Produce p50", isNumber: true, cell: (it) => duration(it.produce.p50) },
    { title: "Produce p99", isNumber: true, cell: (it) => duration(it.produce.p99) },
    { title: "Fetch p50", isNumber: true, cell: (it) => duration(it.fetch.p50) },
    { title: "Fetch p99", isNumber: true, cell: (it) => duration(it.fetch.p99) },
    { title: "Stalls", isNumber: true, cell: (it) => count(it.stalls) },
  ]);
}

/** @param {Summary} summary */
function disks({ disks }) {
  /** @param {Disk} disk */
  const state = ({ is_online, space }) => {
    if (!is_online) return badge("critical", "failed");
    return space?.refuses_writes ? badge("critical", "full") : badge("good", "online");
  };
  /** @param {Disk} disk */
  const used = ({ space }) =>
    space ? gauge(space.used_share, space.severity ?? "first") : UNKNOWN;
  /** @param {Disk} disk */
  const fullIn = ({ space }) => {
    const days = space?.days_until_full ?? null;
    return days === 0 ? "now" : duration(days === null ? null : days * 86400);
  };
  return table("Disks", disks, [
    { title: "Log directory", cell: (it) => name(it.path) },
    { title: "State", cell: state },
    { title: "Disk used", cell: used },
    { title: "Free", isNumber: true, cell: (it) => bytes(it.space?.free_bytes ?? null) },
    { title: "Size", isNumber: true, cell: (it) => bytes(it.space?.total_bytes ?? null) },
    { title: "Full in", isNumber: true, cell: fullIn },
    { title: "Replicas", isNumber: true, cell: (it) => count(it.replicas) },
  ]);
}
