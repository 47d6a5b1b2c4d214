// @ts-check
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Node } from './nodes.js';
import { CHANNELS } from './traffic.js';

/**
 * Saves the nodes' logs and each channel's record, and returns the directory.
 * @param {Node[]} nodes
 * @param {import('./traffic.js').Traffic} traffic
 */
export function saveEvidence(nodes, traffic) {
  const directory = mkdtempSync(path.join(tmpdir(), 'gyre-chaos-'));
  for (const { name, log } of nodes) writeFileSync(path.join(directory, `${name}.log`), log);
  for (const channel of CHANNELS) {
    const record = JSON.stringify(traffic.recordOf(channel), (_, value) =>
      value instanceof Node ? value.name : value);
    writeFileSync(path.join(directory, `${channel}.json`), record);
  }
  return directory;
}
