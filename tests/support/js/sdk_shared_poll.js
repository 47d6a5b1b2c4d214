// What the official SDK's shared-poll subscription must do, wherever it runs.
import { isDeepStrictEqual } from 'node:util';
import { revision } from './fossil.js';
import { PUBLISHING, publishKey, signKeys, startPolling, untilPolledKeys } from './shared_poll.js';
import { unixTime } from './tokens.js';
import { until } from './waiting.js';

/**
 * An application that shows the values of its keys. It uses nothing but its arguments, so that a
 * page can run its source. `sign(keys)` gives a signature.
 */
export function createPollApp(client, channel, sign) {
  const values = {};
  const subscription = client.newSharedPollSubscription(channel, {
    delta: 'fossil',
    minResubscribeDelay: 10,
    maxResubscribeDelay: 100,
    getSignature: async ({ keys }) => ({ keys, signature: await sign(keys) }),
  });
  subscription.on('update', ({ key, data, removed }) => {
    if (removed) delete values[key];
    else values[key] = data instanceof Uint8Array ? JSON.parse(new TextDecoder().decode(data)) : data;
  });
  subscription.subscribe();
  client.connect();
  return {
    values: () => values,
    deltas: () => subscription.deltaStats().numDeltaPayloads,
    track: (keys) => subscription.track(keys),
    untrack: (keys) => subscription.untrack(keys),
    disconnect: () => client.disconnect(),
    connect: () => client.connect(),
  };
}

/** A `server` and a `backend` for runPollScenario(), and `sign` for its application. */
export async function startPollScenario(t, config) {
  const namespace = { allowed_delta_types: ['fossil'] };
  const stage = { ...(await startPolling(t, { poll: PUBLISHING, namespace, ...config })), signatures: 0, ttl: 3600 };
  stage.sign = (keys) => {
    stage.signatures += 1;
    return signKeys(keys, { exp: unixTime(stage.ttl) });
  };
  return stage;
}

/** `app(method, ...args)` calls the result of createPollApp(). */
export async function runPollScenario(stage, app) {
  const { server, backend } = stage;
  const shows = (values) => until(async () => isDeepStrictEqual(await app('values'), values), JSON.stringify(values));
  const store = (key, version) => backend.items.set(key, { version, data: revision(version), prev_data: revision(version - 1) });

  backend.epoch = 'first';
  for (const key of ['a', 'b']) store(key, 10);
  await app('track', ['a', 'b']);
  await shows({ a: revision(10), b: revision(10) });
  backend.items.set('b', { removed: true });
  // The first change after each track comes whole, and the SDK may track more than once.
  let version = 10;
  await until(async () => {
    store('a', ++version);
    await shows({ a: revision(version) });
    return (await app('deltas')) > 0;
  }, 'a delta');

  await publishKey(server, 'a', ++version, revision(version), { epoch: 'first' });
  await shows({ a: revision(version) });

  await app('disconnect');
  await untilPolledKeys(server, 0);
  store('a', ++version);
  await app('connect');
  await shows({ a: revision(version) });

  // The backend starts again, with lower versions.
  backend.epoch = 'second';
  store('a', 1);
  await shows({ a: revision(1) });

  const before = stage.signatures;
  stage.ttl = 2;
  store('c', 1);
  await app('track', ['c']);
  await until(() => stage.signatures >= before + 2, 'a renewed signature');
  await app('untrack', ['a']);
  await untilPolledKeys(server, 1);
  for (const key of ['a', 'c']) store(key, 2);
  await shows({ a: revision(1), c: revision(2) });
}
