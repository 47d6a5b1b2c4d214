// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/** @param {number} value */
export const rate = (value) => `${value < 10 ? Number(value.toFixed(1)) : count(value)}/s`;

/** @param {number} value */
export const percent = (value) => `${Number(value.toFixed(value < 10 ? 1 : 0))}%`;

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/**
 * The power of 1,024 in which `value` bytes are best given.
 *
 * @param {number} value
 */
export const byteOrder = (value) => Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));

/** @param {number} value */
export function bytes(value) {
  const order = byteOrder(value);
  const scaled = value / 1024 ** order;
  const unit = ['B', 'KiB', 'MiB', 'GiB', 'TiB'][order];
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${unit}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const [days, hours, minutes] = [86400, 3600, 60].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.max(0, Math.floor(seconds))} s`;
}

const CLOCK = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} unixMs */
export const clock = (unixMs) => CLOCK.format(unixMs);

const DATE = new Intl.DateTimeFormat('en', {
  dateStyle: 'medium',
  timeStyle: 'short',
  hourCycle: 'h23',
});

/** @param {number} unixMs */
export const dateAndTime = (unixMs) => DATE.format(unixMs);
