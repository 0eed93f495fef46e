// Addresses have the form `#/page/id?name=value`.

/** @typedef {{page: string, id: string | null, params: Record<string, string>}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, page, id, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash);
  return { page, id: decode(id) || null, params: Object.fromEntries(new URLSearchParams(search)) };
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function link(page, id = null, params = {}) {
  return `#/${page}${id === null ? "" : `/${encodeURIComponent(id)}`}${query(params)}`;
}

/** A query string of the values that are set, with its `?`. */
export function query(params) {
  const pairs = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}
