// Asks the broker for the present view every few seconds, and shows it.

import { fetchJson, Refusal } from "./api.js";
import { show } from "./dom.js";
import { groupsView, groupView } from "./groups.js";
import { identity, unreachable, verdict } from "./health.js";
import { overview } from "./overview.js";
import { notice } from "./parts.js";
import { remember } from "./readings.js";
import { addressWith, currentRoute } from "./route.js";
import { partitionView, topicsView, topicView } from "./topics.js";

/** @import { Child } from "./dom.js" */
/** @import { Summary } from "./api.js" */

/**
 * @typedef {object} View
 * @property {string} tab
 * @property {(summary: Summary, query: Record<string, string>) => Promise<Child[]>} draw
 * @property {string} [search] What its search box says, if it has one.
 */

const REFRESH_MS = 2000;

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["topics", { tab: "#/topics", draw: topicsView, search: "Search topics" }],
  ["topic", { tab: "#/topics", draw: topicView }],
  ["partition", { tab: "#/topics", draw: partitionView }],
  ["groups", { tab: "#/groups", draw: groupsView, search: "Search groups" }],
  ["group", { tab: "#/groups", draw: groupView, search: "Search this group's topics" }],
]);
/** @type {View} */
const OVERVIEW = { tab: "#/", draw: async (summary) => overview(summary) };

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

const search = /** @type {HTMLInputElement} */ (element("search"));
/** @type {Date | null} */
let answeredAt = null;
/** Ends the pause between refreshes. */
let wake = () => {};

async function refresh() {
  const [address, { path, query }] = [location.hash, currentRoute()];
  try {
    const summary = await fetchJson("summary", {});
    remember(summary);
    const view = VIEWS.get(path) ?? OVERVIEW;
    const children = await view.draw(summary, query).catch((error) => {
      if (error instanceof Refusal) return [notice(error.message)];
      throw error;
    });
    answeredAt = new Date();
    show(element("identity"), identity(summary));
    setHealth(verdict(summary), false);
    if (address === location.hash) show(element("view"), children);
  } catch (error) {
    setHealth(unreachable(error, answeredAt), true);
  }
}

/**
 * @param {{ title: string, banner: Element }} health
 * @param {boolean} isStale
 */
function setHealth({ title, banner }, isStale) {
  document.title = `${title} · Skidway`;
  document.body.classList.toggle("stale", isStale);
  show(element("health"), [banner]);
}

function followAddress() {
  const { path, query } = currentRoute();
  const view = VIEWS.get(path) ?? OVERVIEW;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = String(tab.getAttribute("href") === view.tab);
  }
  search.hidden = view.search === undefined;
  search.placeholder = search.ariaLabel = view.search ?? "";
  search.value = query.search ?? "";
  wake();
}

search.addEventListener("input", () => {
  history.replaceState(null, "", addressWith({ search: search.value, page: "" }));
  wake();
});
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", () => wake());
followAddress();

// One request at a time, and none from a hidden tab: the broker has few HTTP connections, and its
// probes need them too.
for (;;) {
  const woken = new Promise((resolve) => {
    wake = () => resolve(null);
  });
  if (!document.hidden) await refresh();
  await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, REFRESH_MS))]);
}
