// The figures that a scenario can show: how each is read from gyre-bench's result, and formatted.

/**
 * @typedef {Record<string, any>} Sample  gyre-bench's result, or `failure` if the run gave none.
 *
 * @typedef {object} Figure
 * @property {string} label
 * @property {(sample: Sample) => number | null | undefined} of
 * @property {(value: number) => string} show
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
export const inUnits = (unit, size) => (value) => `${rounded(value / size)} ${unit}`;

/**
 * @param {string} key
 * @param {string} label
 * @param {Figure['show']} show
 * @returns {Figure}
 */
export const field = (key, label, show) => ({ label, of: (sample) => sample[key], show });

export const MICROSECONDS = inUnits('µs', 1e3);
const MILLISECONDS = inUnits('ms', 1e3);
export const MEBIBYTES = inUnits('MiB', 2 ** 20);
export const PERCENT = (/** @type {number} */ share) => `${Math.round(share * 100)}%`;

export const CPU = field('cpu_ns_per_delivery', 'CPU per delivery', MICROSECONDS);
export const CONNECT_CPU = field('cpu_ns_per_connection', 'CPU per client', MICROSECONDS);
export const MEMORY = field('rss_bytes_per_client', 'Memory per client', inUnits('B', 1));
export const P50 = field('latency_p50_us', 'Median latency', MILLISECONDS);
export const P99 = field('latency_p99_us', 'p99 latency', MILLISECONDS);
export const THROUGHPUT = field('deliveries_per_second', 'Deliveries a second', rounded);
export const PER_READ = field('deliveries_per_read', 'Deliveries per read', rounded);
export const BUSY = field('server_cpu_share', 'Server busy', PERCENT);
export const QUIET_P50 = field('quiet_p50_us', "Quiet channel's median", MILLISECONDS);
export const QUIET_P99 = field('quiet_p99_us', "Quiet channel's p99", MILLISECONDS);
export const RSS_IDLE = field('rss_idle_bytes', 'Before', MEBIBYTES);
export const RSS_PEAK = field('rss_peak_bytes', 'Peak', MEBIBYTES);
export const RSS_AFTER = field('rss_after_bytes', 'After', MEBIBYTES);

export const NODE_AND_REDIS_CPU = [
  field('nodeCpu', "The node's CPU per publication", MICROSECONDS),
  field('redisCpu', "Redis's", MICROSECONDS),
];
export const OPEN_LOOP = [CPU, P99, BUSY];
export const CLOSED_LOOP = [CPU, THROUGHPUT, P99, PER_READ, BUSY];

// `gyre-bench crowd` reports in milliseconds and mebibytes.
export const IN_MS = inUnits('ms', 1);
export const IN_MIB = inUnits('MiB', 1);
export const COUNT = (/** @type {number} */ count) => Math.round(count).toLocaleString('en-US');

export const CROWD_CPU = field('cpu_ms', 'CPU', IN_MS);
export const ELAPSED = field('elapsed_ms', 'Elapsed', IN_MS);
export const PEAK = field('peak_mib', 'Peak memory', IN_MIB);
export const GROWTH = field('growth_mib', 'Growth of memory', IN_MIB);

/** @type {Figure} */
export const STALL = {
  label: 'Longest stall',
  of: (sample) => Math.max(sample.command_stall_ms, sample.publication_stall_ms),
  show: IN_MS,
};
