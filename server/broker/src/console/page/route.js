// What is shown is all in the address after "#", so any view can be linked to.

/** @typedef {{ path: string, query: Record<string, string> }} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, path = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 */
export function addressOf(path, query = {}) {
  const parameters = new URLSearchParams(query).toString();
  return parameters === "" ? `#/${path}` : `#/${path}?${parameters}`;
}

/**
 * The present view with other parameters.
 * @param {Record<string, string>} changes An empty value removes its parameter.
 */
export function addressWith(changes) {
  const { path, query } = currentRoute();
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") delete query[name];
    else query[name] = value;
  }
  return addressOf(path, query);
}
