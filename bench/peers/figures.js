// What is read from a trial, and how it is written.

/**
 * @typedef {Record<string, any>} Sample  gyre-bench's result, or `failure` if the trial gave none.
 *
 * @typedef {object} Figure
 * @property {string} label
 * @property {(sample: Sample) => number | null | undefined} of
 * @property {(value: number) => string} show
 * @property {'less' | 'more'} [better]  Absent from one that only explains the others.
 */

/**
 * Three significant digits, or all that are before the point.
 * @param {number} value
 */
export function rounded(value) {
  if (Math.abs(value) >= 100) return Math.round(value).toLocaleString('en-US');
  return value.toLocaleString('en-US', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
}

/** @param {number} ratio */
export function times(ratio) {
  return `${ratio < 0.1 ? ratio.toFixed(3) : ratio.toFixed(2)}x`;
}

/**
 * @param {string} unit
 * @param {number} size
 * @returns {Figure['show']}
 */
const inUnits = (unit, size) => (value) => `${rounded(value / size)} ${unit}`;

/**
 * @param {string} key
 * @param {string} label
 * @param {Figure['show']} show
 * @param {Figure['better']} [better]
 * @returns {Figure}
 */
const field = (key, label, show, better) => ({ label, of: (sample) => sample[key], show, better });

const MICROSECONDS = inUnits('µs', 1e3);
const MILLISECONDS = inUnits('ms', 1e3);
const MEBIBYTES = inUnits('MiB', 2 ** 20);
const PERCENT = (/** @type {number} */ share) => `${Math.round(share * 100)}%`;

export const CPU = field('cpu_ns_per_delivery', 'CPU per delivery', MICROSECONDS, 'less');
export const CONNECT_CPU = field('cpu_ns_per_connection', 'CPU per client', MICROSECONDS, 'less');
export const MEMORY = field('rss_bytes_per_client', 'Memory per client', inUnits('B', 1), 'less');
export const P50 = field('latency_p50_us', 'Median latency', MILLISECONDS, 'less');
export const P99 = field('latency_p99_us', 'p99 latency', MILLISECONDS, 'less');
export const THROUGHPUT = field('deliveries_per_second', 'Deliveries a second', rounded, 'more');
export const PER_READ = field('deliveries_per_read', 'Deliveries per read', rounded);
export const BUSY = field('server_cpu_share', 'Server busy', PERCENT);
export const QUIET_P50 = field('quiet_p50_us', "Quiet channel's median", MILLISECONDS);
export const QUIET_P99 = field('quiet_p99_us', "Quiet channel's p99", MILLISECONDS, 'less');
export const RSS_IDLE = field('rss_idle_bytes', 'Before', MEBIBYTES);
export const RSS_PEAK = field('rss_peak_bytes', 'Peak', MEBIBYTES);
export const RSS_AFTER = field('rss_after_bytes', 'After', MEBIBYTES);
export const ALLOCATIONS = field('allocations_per_delivery', 'Allocations per delivery', (n) =>
  n.toFixed(3),
);
export const PER_MESSAGE = field('allocations_per_message', 'All, per publication', rounded);

/** @type {Figure} */
export const RSS_KEPT = {
  label: 'Memory after, over before',
  of: (sample) => sample.rss_after_bytes / sample.rss_idle_bytes,
  show: times,
};

/** @type {Figure} */
export const IMBALANCE = {
  label: 'Busiest thread, over the next',
  of: ({ thread_cpu_shares: shares, two_cores: two }) => (two ? shares?.[0] / shares?.[1] : null),
  show: times,
};
