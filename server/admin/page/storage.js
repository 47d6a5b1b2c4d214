// What outlasts the tab. Two servers behind one host name differ by their path.

/** For a browser that refuses to store anything. @type {Map<string, string>} */
const fallback = new Map();

/** @param {string} name */
const keyOf = (name) => `gyre:${location.pathname}:${name}`;

/** @param {string} name */
export function recall(name) {
  try {
    return localStorage.getItem(keyOf(name)) ?? fallback.get(name) ?? '';
  } catch {
    return fallback.get(name) ?? '';
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  try {
    localStorage.setItem(keyOf(name), value);
  } catch {
    fallback.set(name, value);
  }
}
