// Maps in a conversation.
import { MAP_MODES, PHASE, mapNamespace } from '../../../support/js/index.js';

/** The options of a mapNamespace(), as namespaces() takes them. */
export function mapOf(mode, map, options) {
  const namespace = mapNamespace('', mode, map, options);
  delete namespace.name;
  return namespace;
}

/** A namespace for each mode, with the mode as its name. */
export const eachMode = (map, options) =>
  Object.fromEntries(MAP_MODES.map((mode) => [mode, mapOf(mode, map, options)]));

export const write = async (s, channel, key, data, params) =>
  (await s.api('map_publish', { channel, key, data, ...params })).result;

export const remove = async (s, channel, key, params) =>
  (await s.api('map_remove', { channel, key, ...params })).result;

/** Writes each letter of `keys` as a key, in one step. */
export function fill(s, channel, keys, params) {
  return s.step(['fills', channel, keys], async () => {
    for (const [i, key] of [...keys].entries()) await write(s, channel, key, i, params);
  });
}

/** The request that follows `request` and its `result`, or undefined if that is the live one. */
export function nextRequest(request, { phase, cursor, epoch, offset }) {
  return phase && { ...request, phase: cursor ? PHASE.state : PHASE.stream, cursor, epoch, offset };
}

/** Sends the requests of a load, each as a step, and returns the last reply. */
export async function load(peer, channel, fields) {
  for (let request = { channel, type: 1, phase: PHASE.state, ...fields }; ; ) {
    const reply = await peer.call('subscribe', request);
    request = reply?.subscribe && nextRequest(request, reply.subscribe);
    if (!request) return reply;
  }
}
