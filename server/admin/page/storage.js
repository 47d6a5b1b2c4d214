// Settings that outlast a reload. Keys include the path, since two servers may share a host name.

/** What each tab has to itself. The other settings are shared by all tabs. */
const PER_TAB = ['channel', 'draft', 'panel'];

/** The values that the browser refused to store. @type {Map<string, string>} */
const fallback = new Map();

/** @param {string} name */
const storageOf = (name) => (PER_TAB.includes(name) ? sessionStorage : localStorage);

/** @param {string} name */
const keyOf = (name) => `gyre:${location.pathname}:${name}`;

/** @param {string} name */
export function loadSetting(name) {
  try {
    return fallback.get(name) ?? storageOf(name).getItem(keyOf(name)) ?? '';
  } catch {
    return '';
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function saveSetting(name, value) {
  try {
    storageOf(name).setItem(keyOf(name), value);
    fallback.delete(name);
  } catch {
    fallback.set(name, value);
  }
}
