import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

/** The first `language` block of a page in docs/, with each key of `changes` replaced. */
export function snippet(page, language, changes = {}) {
  const text = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), 'utf8');
  let [, code] = text.match(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'ms'));
  for (const [from, to] of Object.entries(changes)) {
    assert.ok(code.includes(from), `the ${language} block of ${page} has no ${from}`);
    code = code.replaceAll(from, to);
  }
  return code;
}
