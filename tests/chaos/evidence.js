// @ts-check
import { saveFiles } from '../support/js/index.js';
import { Node } from './nodes.js';

/**
 * Saves the nodes' logs, each channel's record and the run's own records, and returns the directory.
 * @param {Node[]} nodes
 * @param {import('./traffic.js').Traffic} traffic
 * @param {object} [more]
 */
export function saveEvidence(nodes, traffic, more) {
  const logs = Object.fromEntries(nodes.map(({ name, log }) => [`${name}.log`, log]));
  const record = { channels: Object.fromEntries(traffic.records()), ...more };
  const json = JSON.stringify(record, (_, value) => (value instanceof Node ? value.name : value));
  return saveFiles('gyre-chaos-', { ...logs, 'record.json': json });
}
