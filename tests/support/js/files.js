// Files of the project, and temporary ones.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { defer } from './cleanup.js';

/** The absolute path of a file, from its path in the repository. */
export const inProject = (name) => fileURLToPath(new URL(`../../../${name}`, import.meta.url));

export const readProjectFile = (name) => readFileSync(inProject(name), 'utf8');

/**
 * The `language` blocks of a page in docs/. With a `page` such as "shell.md#A heading", they are
 * those after that heading.
 */
export function snippets(page, language) {
  const [file, heading] = page.split('#');
  const text = readProjectFile(`docs/${file}`);
  const start = heading ? text.indexOf(`# ${heading}\n`) : 0;
  assert.ok(start >= 0, `${file} has no heading "${heading}"`);
  const block = new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms');
  return [...text.slice(start).matchAll(block)].map(([, code]) => code);
}

/** The first of snippets(), with each key of `changes` replaced. */
export function snippet(page, language, changes = {}) {
  let [code] = snippets(page, language);
  assert.ok(code, `${page} has no ${language} block`);
  for (const [from, to] of Object.entries(changes)) {
    assert.ok(code.includes(from), `the ${language} block of ${page} has no ${from}`);
    code = code.replaceAll(from, to);
  }
  return code;
}

/** Writes `files` (name to content) to a new directory that is never removed, and returns it. */
export function saveFiles(prefix, files = {}) {
  const directory = mkdtempSync(path.join(tmpdir(), prefix));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(path.join(directory, name), content);
  }
  return directory;
}

/** A directory that holds `files` (name to content) until test `t` ends. */
export function tempDir(t, files) {
  const directory = saveFiles('gyre-e2e-', files);
  defer(t, () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** The `files` of a directory whose configuration is exactly `config`. */
export const configFile = (config) => ({ 'config.json': JSON.stringify(config) });
