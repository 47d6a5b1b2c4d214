// @ts-check
// Whether a series of evenly spaced samples has stopped growing.

/** @param {number[]} values */
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/**
 * The first third is warm-up. The median of the last third may exceed that of the middle one by
 * `least`, or by the `share` of it if that is more. Medians ignore the peaks of single bursts.
 * @param {number[]} samples
 * @param {{ least: number, share: number }} allowance
 */
export function judge(samples, { least, share }) {
  if (samples.length < 3) throw new Error(`${samples.length} samples are too few to judge`);
  const third = Math.floor(samples.length / 3);
  const middle = median(samples.slice(-2 * third, -third));
  const last = median(samples.slice(-third));
  const allowed = Math.max(least, middle * share);
  const peak = samples.reduce((a, b) => Math.max(a, b));
  return { middle, last, peak, allowed, flat: last - middle <= allowed };
}
