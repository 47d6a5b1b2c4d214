import assert from 'node:assert/strict';

/** Pairs of a name for a test's title and a `node.threads`. ThreadSanitizer runs "4 threads". */
export const THREADS = Object.entries({ '1 thread': 1, '4 threads': 4 });

/** The integers from `first` to `last`, both included. */
export function range(first, last) {
  assert.equal(typeof last, 'number', 'range() needs both of its ends');
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}

/**
 * Runs a table of `name: [...inputs, expected]` through `run(...inputs)`, one row after another.
 * A failure shows every row that is wrong.
 */
export async function checkCases(cases, run) {
  const actual = {};
  const expected = {};
  for (const [name, row] of Object.entries(cases)) {
    expected[name] = row.at(-1);
    actual[name] = await run(...row.slice(0, -1)).catch((error) => `threw: ${error.message}`);
  }
  assert.deepEqual(actual, expected);
}
