// The groups that this broker coordinates, then one group's lag and members.

import { fetchJson } from "./api.js";
import { count, counted, UNKNOWN } from "./format.js";
import { badge, heading, link, name, notice, pagedTable, tiles, trail } from "./parts.js";

/** @import { Group, Summary } from "./api.js" */

/** @param {Group} group */
function state({ state }) {
  if (state === "Empty") return badge("plain", state);
  return badge(state === "Stable" ? "good" : "warning", state);
}

/** @param {Group} group */
function lag({ lag, partitions, unknown_lags }) {
  if (unknown_lags === partitions) return UNKNOWN;
  return unknown_lags > 0 ? `at least ${count(lag)}` : count(lag);
}

/** @param {Group} group */
function protocol({ protocol_type }) {
  return protocol_type === "" ? UNKNOWN : name(protocol_type);
}

/**
 * @param {Summary} summary
 * @param {Record<string, string>} query
 */
export async function groupsView({ node, cluster }, query) {
  const { groups, omitted_offsets } = await fetchJson("groups", query);
  const others = cluster.brokers.length > 1 ? " The other brokers list their own." : "";
  const ifEmpty = query.search ? "No group matches." : `Broker ${node} coordinates no groups.`;
  const omitted = `There are too many to look at all: ${counted(omitted_offsets, "offset")} left out.`;
  return [
    heading("Groups", `Those that broker ${node} coordinates, the furthest behind first.${others}`),
    omitted_offsets > 0 ? notice(omitted) : null,
    pagedTable("Groups", groups, ifEmpty, [
      { title: "Group", cell: (it) => link("group", { id: it.id }, name(it.id)) },
      { title: "State", cell: state },
      { title: "Type", cell: (it) => it.kind },
      { title: "Protocol", cell: protocol },
      { title: "Members", isNumber: true, cell: (it) => count(it.members) },
      { title: "Partitions", isNumber: true, cell: (it) => count(it.partitions) },
      { title: "Lag", isNumber: true, cell: lag },
    ]),
  ];
}

/**
 * @param {Summary} _summary
 * @param {Record<string, string>} query
 */
export async function groupView(_summary, query) {
  const { group, members, offsets } = await fetchJson("group", query);
  const noOffsets = query.search ? "No topic matches." : "It has committed no offsets.";
  return [
    trail(link("groups", {}, "Groups"), name(group.id)),
    tiles([
      ["Lag", lag(group)],
      ["State", state(group)],
      ["Members", count(group.members)],
      ["Type", group.kind],
      ["Protocol", protocol(group)],
    ]),
    heading(
      "Offsets",
      "For the whole cluster. The high watermarks come from the partitions' leaders.",
    ),
    pagedTable("Offsets", offsets, noOffsets, [
      { title: "Topic", cell: (it) => link("topic", { name: it.topic }, name(it.topic)) },
      { title: "Partition", isNumber: true, cell: (it) => `${it.partition}` },
      { title: "Committed", isNumber: true, cell: (it) => count(it.committed) },
      { title: "High watermark", isNumber: true, cell: (it) => count(it.high_watermark) },
      { title: "Lag", isNumber: true, cell: (it) => count(it.lag) },
    ]),
    heading("Members"),
    pagedTable("Members", { ...members, parameter: "members" }, "It has no members.", [
      { title: "Member", cell: (it) => name(it.id) },
      {
        title: "Instance",
        cell: (it) => (it.instance_id === null ? UNKNOWN : name(it.instance_id)),
      },
      { title: "Client", cell: (it) => name(it.client_id) },
      { title: "Host", cell: (it) => name(it.host) },
    ]),
  ];
}
