// @ts-check
import { saveFiles } from '../support/js/index.js';
import { Node } from './nodes.js';

/**
 * Saves the nodes' logs, each channel's record and that of the orders, and returns the directory.
 * @param {Node[]} nodes
 * @param {import('./traffic.js').Traffic} traffic
 * @param {import('./order_checker.js').Order[]} [orders]
 */
export function saveEvidence(nodes, traffic, orders) {
  const logs = Object.fromEntries(nodes.map(({ name, log }) => [`${name}.log`, log]));
  const record = { channels: Object.fromEntries(traffic.records()), orders };
  const json = JSON.stringify(record, (_, value) => (value instanceof Node ? value.name : value));
  return saveFiles('gyre-chaos-', { ...logs, 'record.json': json });
}
