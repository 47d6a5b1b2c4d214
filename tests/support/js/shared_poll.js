// Shared polls: signatures, a backend that answers from a table, and a server that polls it.
import assert from 'node:assert/strict';
import { createHash, createHmac } from 'node:crypto';
import { startBackend } from './backend.js';
import { untilMetrics } from './metrics.js';
import { merge, startServer } from './server.js';
import { unixTime } from './tokens.js';
import { until } from './waiting.js';

export const POLL_SECRET = 'the shared poll secret of the end-to-end tests';
/** The channel of every test that needs only one. */
export const POLL = 'poll:a';

/** The signature that lets `user` track `keys`, in this order. */
export function signKeys(keys, { user = 'ann', channel = POLL, iat = unixTime(), exp = 0, secret = POLL_SECRET } = {}) {
  const hash = createHash('sha256').update(keys.join('\0')).digest('hex');
  const mac = createHmac('sha256', secret).update([iat, exp, user, channel, hash].join('\0'));
  return `${iat}:${exp}:${mac.digest('hex')}`;
}

/** A signed batch. Each of `keys` is a name, or a pair of a name and a version. */
export function trackBatch(keys, signing) {
  const items = keys.map((key) => (Array.isArray(key) ? { key: key[0], version: key[1] } : { key }));
  return { signature: signKeys(items.map(({ key }) => key), signing), items };
}

/** The `sub_refresh` that tracks `keys` in one batch. Options: those of signKeys(). */
export const trackRequest = (keys, signing) =>
  ({ channel: signing?.channel ?? POLL, type: 1, track: [trackBatch(keys, signing)] });
export const untrackRequest = (untrack, channel = POLL) => ({ channel, type: 2, untrack });

export const track = (client, keys, signing) => client.result('sub_refresh', trackRequest(keys, signing));
export const untrack = (client, keys) => client.result('sub_refresh', untrackRequest(keys));

/** The publications of the client's next `count` pushes. */
export const nextUpdates = async (client, count) => (await client.nextPushes(count)).map(({ pub }) => pub);

/** A client that is subscribed to POLL and tracks `keys`. Options: those of Listener's connect(). */
export async function connectTracking(server, keys, { request, ...options } = {}) {
  const client = await server.connect(options);
  await client.subscribe(POLL, { type: 4, ...request });
  if (keys.length > 0) await track(client, keys, { user: options.user });
  return client;
}

/** Waits until the node polls exactly so many keys. */
export const untilPolledKeys = (server, count) =>
  untilMetrics(server, (metrics) => metrics.sum('centrifugo_shared_poll_num_keys'), count);

/** An open namespace of the type `shared_poll`. */
export const pollNamespace = (name, shared_poll, options) =>
  ({ name, subscription_type: 'shared_poll', allow_subscribe_for_client: true, shared_poll, ...options });

/**
 * A Backend that answers polls from `items`, a Map from a key to the rest of its item, and with
 * `epoch`. Like a careful application, it leaves out data that the node already has.
 */
export async function startPollBackend(t, items = {}) {
  const backend = Object.assign(await startBackend(t), { items: new Map(Object.entries(items)) });
  const itemFor = ({ key, version }) => {
    const item = backend.items.get(key);
    if (!item) return [];
    return version && item.version === version ? { key, version } : { key, ...item };
  };
  backend.fromItems = ({ body }) => ({ result: { epoch: backend.epoch, items: body.items.flatMap(itemFor) } });
  /** From now on, polls are answered from `items`, or are held for nextCall(). */
  backend.serve = () => backend.on('poll', backend.fromItems);
  backend.hold = () => backend.on('poll', undefined);
  /** The keys of each poll so far. */
  backend.polledKeys = () => backend.seen('items').map((asked) => asked.map(({ key }) => key));
  /** Waits until a poll for `key` that begins from now on has been answered and delivered. */
  backend.untilPolled = (key) => {
    const from = backend.calls.length;
    // The first may have begun already, and the third begins only once the second is delivered.
    return until(() => backend.polledKeys().slice(from).filter((keys) => keys.includes(key)).length >= 3);
  };
  return backend.serve();
}

/**
 * The options of a server whose namespace `poll` polls `backend`. `poll` is that namespace's
 * `shared_poll`, `namespace` has its other options, and the rest are the server's.
 */
export function pollConfig(backend, { poll, namespace, ...config } = {}) {
  const namespaces = [pollNamespace('poll', { refresh_interval: '20ms', ...poll }, namespace)];
  return merge({
    shared_poll: { hmac_secret_key: POLL_SECRET },
    prometheus: { enabled: true },
    channel: { namespaces, proxy: { shared_poll_refresh: backend.proxy('poll') } },
  }, config);
}

/** A `server` and its `backend`, which starts with `items`. Other options: those of pollConfig(). */
export async function startPolling(t, { items, ...options } = {}) {
  const backend = await startPollBackend(t, items);
  return { backend, server: await startServer(t, pollConfig(backend, options)) };
}

/** Options for `poll` with which no cycle comes within a test. */
export const NO_CYCLE = { refresh_interval: '1h' };
export const VERSIONED = { mode: 'versioned' };
export const PUBLISHING = { ...VERSIONED, publish_enabled: true };

export async function publishKey(server, key, version, data = version, params = {}) {
  const result = await server.result('shared_poll_publish', { channel: POLL, key, version, data, ...params });
  assert.deepEqual(result, {});
}
