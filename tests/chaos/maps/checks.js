// @ts-check
// Judges what the mirrors of one map saw. Each function lists what is wrong, in words.
import { isDeepStrictEqual } from 'node:util';

/**
 * @typedef {Record<string, unknown>} Values The data of each key.
 *
 * @typedef {object} Change
 * @property {string} key
 * @property {unknown} [data] A removal has none.
 * @property {string} [epoch] A change of an ephemeral map has neither this nor an offset.
 * @property {number} [offset]
 *
 * @typedef {Change & { type: 'change' }} Changed
 * @typedef {{ type: 'load', values: Values, offset?: number }} Loaded It replaces the whole mirror.
 *
 * @typedef {object} Mirror
 * @property {string} name
 * @property {(Loaded | Changed)[]} events
 */

/**
 * What a mirror holds after its events.
 * @param {Mirror} mirror
 */
export function valuesOf({ events }) {
  /** @type {Values} */
  let values = {};
  for (const event of events) {
    if (event.type === 'load') values = { ...event.values };
    else if (event.data === undefined) delete values[event.key];
    else values[event.key] = event.data;
  }
  return values;
}

/**
 * @param {Mirror} mirror
 * @param {Values} state
 */
export function differences(mirror, state) {
  const values = valuesOf(mirror);
  /** @param {unknown} data */
  const show = (data) => JSON.stringify(data) ?? 'nothing';
  return Object.keys({ ...values, ...state })
    .filter((key) => !isDeepStrictEqual(values[key], state[key]))
    .map((key) => `${mirror.name} has ${show(values[key])} at ${key}, the server ${show(state[key])}`);
}

/**
 * In a map with a stream, each change follows the last, and removes only a key that exists.
 * @param {Mirror} mirror
 */
export function brokenSequence({ name, events }) {
  const problems = [];
  let keys = new Set();
  let offset = 0;
  for (const event of events) {
    if (event.type === 'load') {
      keys = new Set(Object.keys(event.values));
    } else {
      if (event.offset !== offset + 1) problems.push(`${name} got ${event.offset} after ${offset}`);
      if (event.data !== undefined) keys.add(event.key);
      else if (!keys.delete(event.key)) problems.push(`${name} was told twice that ${event.key} is gone`);
    }
    offset = event.offset ?? 0;
  }
  return problems;
}

/**
 * An offset has one change under one epoch, whether a mirror got it or a writer was told of it.
 * @param {Change[]} changes
 */
export function reusedPositions(changes) {
  /** @type {Map<string, string>} */
  const first = new Map();
  const problems = new Set();
  for (const { epoch, offset, key, data } of changes) {
    const position = `${epoch}:${offset}`;
    const change = `${key}=${JSON.stringify(data) ?? 'removed'}`;
    if (!first.has(position)) first.set(position, change);
    if (first.get(position) !== change) problems.add(`${position} is ${first.get(position)} and ${change}`);
  }
  return [...problems];
}

/**
 * @param {Change[]} writes Acknowledged, each to a key that nothing else has changed.
 * @param {Values} state
 */
export function lostWrites(writes, state) {
  return writes
    .filter(({ key, data }) => !isDeepStrictEqual(state[key], data))
    .map(({ key }) => `the acknowledged write of ${key} is lost`);
}
