// A chart of one figure, with a line for each node. The pointer or the arrow keys show its values.
import { fill, h, escapeInvisible, name, setText, svg } from './dom.js';
import * as format from './format.js';
import { INTERVAL_MS, KEPT_MS } from './monitor.js';

/** @typedef {import('./monitor.js').Track} Track */

/**
 * @typedef {object} Subject
 * @property {import('./monitor.js').Figure} figure
 * @property {string} title
 * @property {string} meaning
 * @property {(value: number) => string} format
 * @property {(value: number) => string} [tick]
 */

const SPANS_MS = [60_000, 120_000, 300_000, KEPT_MS];
/** A longer gap between two samples breaks the line. */
const MAX_STEP_MS = 5 * INTERVAL_MS;

/**
 * A round number above `peak`, whose half is round too.
 *
 * @param {number} peak
 * @param {number} unit
 */
function axisTop(peak, unit) {
  const scaled = Math.max((peak * 1.05) / unit, 1);
  const power = 10 ** Math.floor(Math.log10(scaled));
  const steps = power > 1 ? [1.2, 1.6, 2, 3, 4, 6, 8, 10] : [2, 4, 6, 8, 10];
  return (steps.find((step) => step * power >= scaled) ?? 10) * power * unit;
}

/** @param {Track} track */
export const swatch = ({ color }) => h('span', { class: `swatch series-${color}` });

export class Chart {
  #total = h('strong', { class: 'total' });
  #ticks = h('div', { class: 'ticks', 'aria-hidden': 'true' });
  #lines = svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' });
  #cursor = h('div', { class: 'cursor', hidden: true });
  #since = h('span');
  #plot;
  #subject;

  /** @type {Track[]} */
  #tracks = [];
  /** The times of all samples, in order. @type {number[]} */
  #times = [];
  #start = 0;
  #span = SPANS_MS[0];
  /** The time whose values are shown. @type {number | undefined} */
  #chosen;

  /** @param {Subject} subject */
  constructor(subject) {
    this.#subject = subject;
    this.#plot = h(
      'div',
      {
        class: 'plot',
        tabindex: 0,
        role: 'slider',
        'aria-label': `${subject.title} over time`,
        onpointermove: (event) => this.#point(event),
        onpointerdown: (event) => this.#point(event),
        onpointerleave: (event) => event.pointerType === 'mouse' && this.#choose(undefined),
        onkeydown: (event) => this.#press(event),
        onfocus: () => this.#choose(this.#chosen ?? this.#times.at(-1)),
        onblur: () => this.#choose(undefined),
      },
      this.#lines,
      this.#cursor,
    );
    const title = h('div', {}, h('h2', {}, subject.title), h('p', {}, subject.meaning));
    const axis = h(
      'div',
      { class: 'axis', 'aria-hidden': 'true' },
      this.#since,
      h('span', {}, 'now'),
    );
    this.element = h(
      'section',
      { class: 'card chart', 'aria-label': subject.title },
      h('header', {}, title, this.#total),
      h('div', { class: 'graph' }, this.#ticks, this.#plot, axis),
    );
  }

  /**
   * @param {Track[]} tracks
   * @param {boolean} fresh Whether their last samples are of now.
   */
  draw(tracks, fresh) {
    const { figure, format: formatValue, tick = formatValue } = this.#subject;
    const samples = tracks.flatMap((track) => track.samples);
    this.#tracks = tracks;
    this.#times = [...new Set(samples.map((sample) => sample.time))].sort((a, b) => a - b);

    const now = (fresh && this.#times.at(-1)) || Date.now();
    this.#span = SPANS_MS.find((span) => span >= now - (this.#times[0] ?? now)) ?? KEPT_MS;
    this.#start = now - this.#span;
    const peak = samples.reduce((most, sample) => Math.max(most, sample[figure] || 0), 0);
    const unit = formatValue === format.bytes ? 1024 ** (format.byteOrder(peak) || 1) : 1;
    const top = axisTop(peak, unit);

    const known = this.#valuesAt(now).filter(([, value]) => !Number.isNaN(value));
    const total = known.reduce((sum, [, value]) => sum + value, 0);
    setText(this.#total, known.length > 0 ? formatValue(total) : '–');
    setText(this.#since, `${this.#span / 60_000} min ago`);
    fill(this.#ticks, ...[top, top / 2, 0].map((value) => h('span', {}, tick(value))));
    fill(this.#lines, ...tracks.map((track) => this.#line(track, top)));
    this.#choose(this.#chosen && Math.max(this.#chosen, this.#times[0]));
  }

  /**
   * @param {Track} track
   * @param {number} top
   */
  #line({ samples, color }, top) {
    /** @type {string[][][]} */
    const runs = [];
    let last = -Infinity;
    for (const { time, [this.#subject.figure]: value } of samples) {
      if (Number.isNaN(value) || time < this.#start) continue;
      if (time - last > MAX_STEP_MS) runs.push([]);
      runs.at(-1)?.push([this.#x(time), 100 - (100 * value) / top].map((n) => n.toFixed(2)));
      last = time;
    }
    const line = runs.map((run) => `M${run.join('L')}h0`).join('');
    const area = runs.map((run) => `M${run[0][0]},100L${run.join('L')}V100z`).join('');
    return svg(
      'g',
      { class: `series-${color}` },
      svg('path', { class: 'area', d: area }),
      svg('path', { class: 'line', d: line }),
    );
  }

  /** @param {number} time */
  #x(time) {
    return (100 * (time - this.#start)) / this.#span;
  }

  /**
   * @param {number} time
   * @returns {[Track, number][]}
   */
  #valuesAt(time) {
    return this.#tracks.flatMap((track) => {
      const sample = track.samples.findLast((one) => one.time === time);
      return sample ? [[track, sample[this.#subject.figure]]] : [];
    });
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const time = this.#start + ((event.clientX - left) / width) * this.#span;
    this.#choose(this.#times.find((one) => one >= time - INTERVAL_MS / 2) ?? this.#times.at(-1));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    const last = this.#times.length - 1;
    const index = this.#chosen ? this.#times.indexOf(this.#chosen) : last;
    this.#choose(this.#times[Math.max(0, Math.min(last, index + step))]);
  }

  /** @param {number | undefined} time */
  #choose(time) {
    this.#chosen = time;
    this.#cursor.hidden = !time;
    this.#plot.ariaValueNow = time ? this.#x(time).toFixed() : '100';
    if (!time) return;

    /** @type {[Track, string][]} */
    const readings = this.#valuesAt(time).map(([track, value]) => [
      track,
      Number.isNaN(value) ? '–' : this.#subject.format(value),
    ]);
    const spoken = readings.map(([track, text]) => `${escapeInvisible(track.status.name)} ${text}`);
    this.#plot.ariaValueText = [format.clock(time), ...spoken].join(', ');

    const rows = readings.map(([track, text]) =>
      h('div', {}, swatch(track), name(track.status.name), h('b', {}, text)),
    );
    const side = this.#x(time) > 50 ? 'before' : 'after';
    this.#cursor.style.left = `${this.#x(time)}%`;
    fill(this.#cursor, h('div', { class: `tip ${side}` }, format.clock(time), ...rows));
  }
}
