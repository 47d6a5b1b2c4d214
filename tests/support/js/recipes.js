// Loads the JavaScript of docs/backend.md and docs/recipes.md as it stands, but for Gyre's address.
import { symlinkSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { inProject, snippet, snippets, tempDir } from './files.js';
import { API_KEY } from './listener.js';
import { SECRET } from './tokens.js';

const ADDRESS = 'http://127.0.0.1:8000';

/** The variables from which the programs of docs/backend.md take their secrets. */
export const BACKEND_ENV = { GYRE_HTTP_API_KEY: API_KEY, GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY: SECRET };

/** As tempDir(), but its files can import the project's npm packages. */
export function nodeProject(t, files) {
  const directory = tempDir(t, files);
  symlinkSync(inProject('node_modules'), `${directory}/node_modules`);
  return directory;
}

/** The exports of the module `code`, in which each key of `scope` is a variable. */
async function load(t, code, scope = {}) {
  const directory = nodeProject(t, {
    'scope.mjs': 'export const scope = {};',
    'code.mjs': `import { scope } from './scope.mjs'; const { ${Object.keys(scope)} } = scope; ${code}`,
  });
  const importFile = (name) => import(pathToFileURL(`${directory}/${name}`));
  Object.assign((await importFile('scope.mjs')).scope, scope);
  return importFile('code.mjs');
}

/** The backend of the recipe under `heading`, which calls Gyre at `url`. */
export async function loadBackend(t, { url }, heading, scope) {
  Object.assign(process.env, BACKEND_ENV);
  const library = await load(t, snippet('backend.md#Node.js', 'js', { [ADDRESS]: url }));
  const code = snippet(`recipes.md#${heading}`, 'js').replaceAll(ADDRESS, url);
  return load(t, code, { ...library, ...scope });
}

/** Runs the page's code of the recipe under `heading`, and returns its exports. */
export const loadPage = (t, heading, scope) => load(t, snippets(`recipes.md#${heading}`, 'js')[1], scope);
