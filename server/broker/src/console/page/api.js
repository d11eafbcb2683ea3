// What the broker answers with, as the Rust files beside this directory write it.

/**
 * @template Row
 * @typedef {{ rows: Row[], number: number, pages: number, skipped: number, total: number }} Page
 */

/** @typedef {"warning" | "critical"} Severity */
/** @typedef {{ severity: Severity, scope: "broker" | "cluster" | "partitions", text: string }} Finding */
/** @typedef {{ leaderless: number, under_minimum: number, under_replicated: number }} Trouble */
/** @typedef {{ p50: number | null, p99: number | null }} Latency In seconds. */

/**
 * @typedef {{
 *   node: number, version: string, process: number, clock_seconds: number, findings: Finding[],
 *   cluster: Cluster, disks: Disk[],
 *   cores: Core[], produce: Latency, fetch: Latency,
 * }} Summary
 * @typedef {{
 *   id: string, controller: number | null, brokers: Broker[], topics: number, partitions: number,
 *   trouble: Trouble,
 * }} Cluster
 * @typedef {{
 *   id: number, standing: "active" | "stopping" | "fenced", is_draining: boolean,
 *   addresses: string[], rack: string | null, leaders: number, replicas: number,
 * }} Broker
 * @typedef {{ bytes_in: number, bytes_out: number, records_in: number, busy_seconds: number }} Counters
 * @typedef {{
 *   id: number, replicas: number, counters: Counters, stalls: number,
 *   produce: Latency, fetch: Latency,
 * }} Core
 * @typedef {{ path: string, is_online: boolean, replicas: number, space: Space | null }} Disk
 * @typedef {{
 *   total_bytes: number, free_bytes: number, used_share: number, days_until_full: number | null,
 *   refuses_writes: boolean, severity: Severity | null,
 * }} Space
 */

/**
 * @typedef {{
 *   name: string, partitions: number, replication_factor: number, trouble: Trouble,
 *   sync_within_ms: number | null, replicas: number, size_bytes: number, unsynced_bytes: number,
 * }} Topic
 * @typedef {{
 *   index: number, leader: number | null, leader_epoch: number, replicas: number[],
 *   in_sync: number[], trouble: Trouble, here: Replica | null,
 * }} Partition
 * @typedef {{
 *   core: number, disk: number, start_offset: string, high_watermark: string, size_bytes: number,
 *   segments: number, unsynced_bytes: number, unsynced_seconds: number,
 * }} Replica
 * @typedef {{ stage: string, offset: string, behind: number }} Mark
 * @typedef {{ base: string, state: string, size_bytes: number, max_timestamp_ms: number | null }} Segment
 */

/**
 * @typedef {{
 *   id: string, state: string, kind: string, protocol_type: string, members: number,
 *   partitions: number, lag: string, unknown_lags: number,
 * }} Group
 * @typedef {{ id: string, instance_id: string | null, client_id: string, host: string }} Member
 * @typedef {{
 *   topic: string, partition: number, committed: string, high_watermark: string | null,
 *   lag: string | null,
 * }} Offset
 */

/**
 * @typedef {{
 *   summary: Summary,
 *   topics: Page<Topic>,
 *   topic: { topic: Topic, id: string, settings: Record<string, string>, partitions: Page<Partition> },
 *   partition: {
 *     partition: Partition, sync_within_ms: number | null, marks: Mark[], segments: Page<Segment>,
 *   },
 *   groups: { groups: Page<Group>, omitted_offsets: number },
 *   group: { group: Group, members: Page<Member>, offsets: Page<Offset> },
 * }} Replies
 */

/** As long as the broker gives a connection. */
const PATIENCE_MS = 5000;

/** The broker answered, and said no. */
export class Refusal extends Error {}

/**
 * @template {keyof Replies} Route
 * @param {Route} route
 * @param {Record<string, string>} query
 * @returns {Promise<Replies[Route]>}
 */
export async function fetchJson(route, query) {
  // Relative, for a proxy that adds a prefix. And without any login from the address, which fetch refuses.
  const url = new URL(
    `api/${route}?${new URLSearchParams(query)}`,
    location.origin + location.pathname,
  );
  const reply = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch((error) => {
    const isLate = error instanceof DOMException && error.name === "TimeoutError";
    throw new Error(
      isLate ? `No answer in ${PATIENCE_MS / 1000} seconds.` : "The connection failed.",
    );
  });
  if (reply.ok) return reply.json();
  const words = (await reply.text()).trim().slice(0, 200);
  throw new Refusal(reply.status === 404 ? words : `It answered ${reply.status}: ${words}`);
}
