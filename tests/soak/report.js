// @ts-check
// The lines that a run prints.

/** @param {number} value */
const whole = (value) => value.toLocaleString('en-US');

/**
 * Counts named `group: kind`, by group.
 * @param {Map<string, number>} counts
 */
function grouped(counts) {
  /** @type {Map<string, { total: number, parts: string[] }>} */
  const groups = new Map();
  for (const [name, count] of [...counts].sort()) {
    const [title, kind] = name.split(': ');
    const group = groups.get(title) ?? { total: 0, parts: [] };
    group.total += count;
    if (kind) group.parts.push(`${kind} ${whole(count)}`);
    groups.set(title, group);
  }
  return groups;
}

/**
 * @param {number} minute
 * @param {number} rssMib
 * @param {number} descriptors
 * @param {Map<string, number>} counts
 */
export function progressLine(minute, rssMib, descriptors, counts) {
  const groups = grouped(counts);
  const totals = ['connections', 'publications', 'deliveries', 'recoveries', 'reloads']
    .map((title) => `${whole(groups.get(title)?.total ?? 0)} ${title}`);
  const held = `RSS ${rssMib.toFixed(1)} MiB, ${descriptors} descriptors`;
  return `${String(minute).padStart(3)} min: ${held}; ${totals.join(', ')}`;
}

/** @param {Map<string, number>} counts */
export function countLines(counts) {
  return [...grouped(counts)].map(([title, { total, parts }]) =>
    `${title}: ${whole(total)}${parts.length > 0 ? ` (${parts.join(', ')})` : ''}`);
}

/**
 * @param {string} title
 * @param {ReturnType<typeof import('./flatness.js').judge>} growth
 * @param {number} digits
 */
export function seriesLine(title, { middle, last, peak, allowed }, digits) {
  const [from, to, most, room] = [middle, last, peak, allowed].map((n) => n.toFixed(digits));
  return `${title}: median ${from} in the middle third and ${to} in the last `
    + `(may grow by ${room}), peak ${most}`;
}
