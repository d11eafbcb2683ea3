// Topics, then one topic's partitions, then one partition's segments and flush state.

import { fetchJson } from "./api.js";
import { bytes, count, duration, moment, UNKNOWN } from "./format.js";
import { condition } from "./health.js";
import {
  badge,
  heading,
  link,
  muted,
  name,
  notice,
  pagedTable,
  spaced,
  table,
  tiles,
  trail,
} from "./parts.js";

/** @import { Partition, Replica, Summary } from "./api.js" */
/** @import { Column } from "./parts.js" */

/** @type {Record<string, string>} */
const STAGES = {
  appended: "In memory, with its offset.",
  written: "In the journal or its segment. It survives kill -9.",
  stored: "As durable as the topic asks. It may be acknowledged.",
  synced: "Covered by a sync. It survives a power cut.",
  filed: "In its segment.",
  flushed: "Synced there. The journal may forget it.",
};

/** @param {number | null} withinMs */
function flush(withinMs) {
  if (withinMs === null) return "every write";
  return withinMs >= Number.MAX_SAFE_INTEGER
    ? "no deadline"
    : `within ${duration(withinMs / 1000)}`;
}

/** @param {Partition} partition */
function replicas({ replicas, in_sync }) {
  return spaced(
    ...replicas.map((id) =>
      in_sync.includes(id) ? muted(`${id}`) : badge("warning", `${id} out`),
    ),
  );
}

/** @param {Replica} replica */
function unsynced({ unsynced_bytes, unsynced_seconds }) {
  return unsynced_bytes > 0 ? `${bytes(unsynced_bytes)}, ${duration(unsynced_seconds)}` : bytes(0);
}

/**
 * @param {Summary} summary
 * @param {Record<string, string>} query
 */
export async function topicsView({ node }, query) {
  const page = await fetchJson("topics", query);
  const title =
    query.only === "troubled"
      ? heading("Topics in trouble", link("topics", {}, "Show all"))
      : heading("Topics", "All in the cluster");
  const ifEmpty = query.search || query.only ? "No topic matches." : "The cluster has no topics.";
  const list = pagedTable("Topics", page, ifEmpty, [
    {
      opens: "Cluster",
      title: "Topic",
      cell: (it) => link("topic", { name: it.name }, name(it.name)),
    },
    { title: "State", cell: (it) => condition(it.trouble, true) },
    { title: "Partitions", isNumber: true, cell: (it) => count(it.partitions) },
    { title: "Replication", isNumber: true, cell: (it) => count(it.replication_factor) },
    { opens: `Broker ${node} alone`, title: "Flush", cell: (it) => flush(it.sync_within_ms) },
    { title: "Replicas", isNumber: true, cell: (it) => count(it.replicas) },
    { title: "Size", isNumber: true, cell: (it) => bytes(it.size_bytes) },
    { title: "Unsynced", isNumber: true, cell: (it) => bytes(it.unsynced_bytes) },
  ]);
  return [title, list];
}

/**
 * @param {Summary} summary
 * @param {Record<string, string>} query
 */
export async function topicView({ node }, query) {
  const { topic, id, settings, partitions } = await fetchJson("topic", query);
  /** @type {(title: string, cell: (replica: Replica) => string) => Column<Partition>} */
  const local = (title, cell) => ({
    title,
    isNumber: true,
    cell: ({ here }) => (here ? cell(here) : UNKNOWN),
  });
  /** @param {Partition} partition */
  const open = ({ index }) =>
    link("partition", { topic: topic.name, index: `${index}` }, name(`${topic.name}-${index}`));
  const overrides = Object.entries(settings);
  return [
    trail(link("topics", {}, "Topics"), name(topic.name)),
    tiles([
      ["Partitions", count(topic.partitions)],
      ["Replication", count(topic.replication_factor)],
      [`Flush on broker ${node}`, flush(topic.sync_within_ms)],
      [`Size on broker ${node}`, bytes(topic.size_bytes)],
      [`Unsynced on broker ${node}`, bytes(topic.unsynced_bytes)],
    ]),
    pagedTable("Partitions", partitions, "", [
      { opens: "Cluster", title: "Partition", cell: open },
      { title: "State", cell: (it) => condition(it.trouble, false) },
      { title: "Leader", cell: (it) => `${it.leader ?? UNKNOWN}` },
      { title: "Replicas", cell: replicas },
      { opens: `Broker ${node} alone`, ...local("Core", (it) => `${it.core}`) },
      local("Start", (it) => count(it.start_offset)),
      local("High watermark", (it) => count(it.high_watermark)),
      local("Segments", (it) => count(it.segments)),
      local("Size", (it) => bytes(it.size_bytes)),
      local("Unsynced", unsynced),
    ]),
    heading("Settings", `Those set on the topic itself, whose id is ${id}`),
    overrides.length === 0
      ? notice("It has the broker's defaults.")
      : table("Settings", overrides, [
          { title: "Setting", cell: ([key]) => name(key) },
          { title: "Value", cell: ([, value]) => name(value) },
        ]),
  ];
}

/**
 * @param {Summary} summary
 * @param {Record<string, string>} query
 */
export async function partitionView({ node, disks }, query) {
  const { partition, sync_within_ms, marks, segments } = await fetchJson("partition", query);
  const { here, index } = partition;
  const topic = link("topic", { name: query.topic }, name(query.topic));
  const inCluster = [
    trail(link("topics", {}, "Topics"), topic, `partition ${index}`),
    table(
      "Partition",
      [partition],
      [
        { opens: "Cluster", title: "State", cell: (it) => condition(it.trouble, false) },
        { title: "Leader", cell: (it) => `${it.leader ?? UNKNOWN}` },
        { title: "Leader epoch", cell: (it) => count(it.leader_epoch) },
        { title: "Replicas", cell: replicas },
      ],
    ),
  ];
  if (here === null) {
    return [...inCluster, notice(`Broker ${node} has no open replica of it.`)];
  }
  return [
    ...inCluster,
    heading(`Broker ${node}'s replica`, `On core ${here.core}, in `, name(disks[here.disk].path)),
    tiles([
      ["Start", count(here.start_offset)],
      ["High watermark", count(here.high_watermark)],
      ["Size", bytes(here.size_bytes)],
      ["Flush", flush(sync_within_ms)],
      ["Unsynced, and its age", unsynced(here)],
    ]),
    table("Flush state", marks, [
      { title: "Flush state", cell: (it) => it.stage },
      { title: "Up to offset", isNumber: true, cell: (it) => count(it.offset) },
      { title: "Records behind", isNumber: true, cell: (it) => count(it.behind) },
      { title: "A record before that is", cell: (it) => muted(STAGES[it.stage]) },
    ]),
    pagedTable("Segments", segments, "It has no segments.", [
      { title: "Segment", cell: (it) => `${it.base.padStart(20, "0")}.log` },
      { title: "State", cell: (it) => badge(it.state === "active" ? "good" : "plain", it.state) },
      { title: "First offset", isNumber: true, cell: (it) => count(it.base) },
      { title: "Size", isNumber: true, cell: (it) => bytes(it.size_bytes) },
      { title: "Latest timestamp", isNumber: true, cell: (it) => moment(it.max_timestamp_ms) },
    ]),
  ];
}
