// Prometheus's text format, as tests read it.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { until } from './waiting.js';

/** One answer of /metrics. */
export class Metrics {
  /** Each family's type, by its name. */
  types = {};
  /** `{ name, labels, value }` for every line. */
  samples = [];

  constructor(text) {
    this.text = text;
    for (const line of text.trimEnd().split('\n')) {
      const [, family, type] = /^# TYPE (\w+) (\w+)$/.exec(line) ?? [];
      if (family) this.types[family] = type;
      if (line.startsWith('#')) continue;
      const [, name, list = '', value] = /^(\w+)(?:\{(.*)\})? (\S+)$/.exec(line);
      const pairs = [...list.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => pair.slice(1));
      this.samples.push({ name, labels: Object.fromEntries(pairs), value: Number(value) });
    }
  }

  /** The samples of `name` that have at least these labels. */
  select(name, labels = {}) {
    const wanted = Object.entries(labels);
    return this.samples.filter(
      (sample) =>
        sample.name === name && wanted.every(([key, value]) => sample.labels[key] === `${value}`),
    );
  }

  /** Their sum, or undefined if there are none. */
  sum(name, labels) {
    const values = this.select(name, labels).map(({ value }) => value);
    return values.length > 0 ? values.reduce((a, b) => a + b) : undefined;
  }

  /** Their sums for each value of one label. */
  by(label, name, labels) {
    const sums = {};
    for (const sample of this.select(name, labels)) {
      sums[sample.labels[label]] = (sums[sample.labels[label]] ?? 0) + sample.value;
    }
    return sums;
  }
}

export async function scrape(server, path = '/metrics') {
  const { status, body } = await server.request('GET', path);
  assert.equal(status, 200);
  return new Metrics(body);
}

/** Scrapes until `read(metrics)` is `expected`, and returns those metrics. */
export async function untilMetrics(server, read, expected) {
  let metrics;
  const matches = async () => isDeepStrictEqual(read((metrics = await scrape(server))), expected);
  await until(matches).catch((error) => {
    assert.deepEqual(read(metrics), expected);
    throw error;
  });
  return metrics;
}
