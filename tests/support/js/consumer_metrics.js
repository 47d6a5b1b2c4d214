// The metrics of a node that has one consumer, of any type.
import { untilMetrics } from './metrics.js';

const SERIES = {
  processed: 'centrifugo_consumers_messages_processed_total',
  dropped: 'gyre_consumer_dropped_messages_total',
  failed: 'centrifugo_consumers_errors_total',
  up: 'gyre_consumer_up',
  lag: 'gyre_consumer_lag_messages',
};

/** Their values in a scrape, by the names above. `labels` are those that each must have. */
export const consumerMetrics = (metrics, labels) =>
  Object.fromEntries(Object.entries(SERIES).map(([name, series]) => [name, metrics.sum(series, labels)]));

/**
 * Waits until one scrape has all the `expected` values. In place of a number, `{ atLeast: 3 }`
 * stands for any from 3 on, and `true` for any above 0.
 */
export function untilConsumer(node, expected) {
  const read = (metrics) => {
    const values = consumerMetrics(metrics);
    return Object.fromEntries(Object.entries(expected).map(([name, wanted]) => {
      const isEnough = values[name] >= (wanted === true ? 1 : wanted.atLeast);
      return [name, isEnough ? wanted : values[name]];
    }));
  };
  return untilMetrics(node, read, expected);
}
