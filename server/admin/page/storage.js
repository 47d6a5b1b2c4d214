// Settings in localStorage. Keys include the path, since two servers may share a host name.

/** Used if the browser refuses localStorage. @type {Map<string, string>} */
const fallback = new Map();

/** @param {string} name */
const keyOf = (name) => `gyre:${location.pathname}:${name}`;

/** @param {string} name */
export function loadSetting(name) {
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
export function saveSetting(name, value) {
  try {
    localStorage.setItem(keyOf(name), value);
  } catch {
    fallback.set(name, value);
  }
}
