// Checks that what the Markdown files link to, and the pages that other files name, exist.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import GithubSlugger from 'github-slugger';
import { marked } from 'marked';
import { inProject, readProjectFile } from '../support/js/files.js';

/** The project's own files under `directory`. */
function filesIn(directory) {
  return readdirSync(inProject(directory), { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(directory, entry.name);
    if (/^(\.git$|build)|(^|\/)node_modules$/.test(name)) return [];
    if (entry.isDirectory()) return filesIn(name);
    return entry.isFile() ? [name] : [];
  });
}

/** The `links` of a Markdown file that stay within the project, and the `anchors` of its headings. */
function parse(file) {
  const slugger = new GithubSlugger();
  const [links, anchors] = [[], []];
  const plainText = ({ tokens, text }) => tokens?.map(plainText).join('') ?? text;
  marked.walkTokens(marked.lexer(readProjectFile(file)), (token) => {
    if (token.type === 'heading') anchors.push(slugger.slug(plainText(token)));
    if (token.href !== undefined && !/^[a-z]+:/.test(token.href)) links.push(token.href);
  });
  return { links, anchors };
}

const FILES = filesIn('.');
const PAGES = new Map(FILES.filter((file) => file.endsWith('.md')).map((file) => [file, parse(file)]));

/** Whether `link` leads to a file, and to a heading if it names one, when it is read in `file`. */
function resolves(file, link) {
  const [relative, anchor] = decodeURI(link).split('#');
  const target = relative ? path.join(path.dirname(file), relative) : file;
  return anchor ? Boolean(PAGES.get(target)?.anchors.includes(anchor)) : existsSync(inProject(target));
}

test('a link resolves only if its file and its heading exist', () => {
  const links = ['tutorial.md#4-publish', '#guide', '../dev', 'tutorial.md#guide', '#absent', 'dev'];
  assert.deepEqual(links.map((link) => resolves('docs/README.md', link)), [true, true, true, false, false, false]);
});

test('every relative link in a Markdown file resolves', () => {
  const broken = [...PAGES].flatMap(([file, { links }]) =>
    links.filter((link) => !resolves(file, link)).map((link) => `${file}: ${link}`));
  assert.deepEqual(broken, []);
});

test('every page of docs/ that a file names exists', () => {
  const broken = FILES.flatMap((file) => {
    const names = readProjectFile(file).match(/\bdocs\/[\w/-]+\.(md|png)\b(#[\w-]+)?/g) ?? [];
    return names.filter((name) => !resolves('.', name)).map((name) => `${file}: ${name}`);
  });
  assert.deepEqual(broken, []);
});

test('the index lists every page', () => {
  const index = 'docs/README.md';
  const listed = [index, ...PAGES.get(index).links.map((link) => path.join('docs', link))];
  assert.deepEqual([...PAGES.keys()].filter((file) => file.startsWith('docs/') && !listed.includes(file)), []);
});
