// What the official SDK must do with maps. The same scenarios run in Node.js and in Chromium.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import {
  ALL_TRANSPORTS, DEADLINE_MS, LEEWAY_S, defer, range, signToken, startServer, tagIs, unixTime, until,
} from './index.js';

/**
 * The application's side, which keeps a mirror of each map from the SDK's events. Its text is also
 * run in a browser, so it uses only its arguments, and its methods take and return plain values.
 */
export function createMapApp(Centrifuge, isBinary, endpoints, clientOptions) {
  const encode = (data) => (isBinary ? new TextEncoder().encode(JSON.stringify(data)) : data);
  const decode = (data) => (isBinary ? (data?.length ? JSON.parse(new TextDecoder().decode(data)) : null) : data ?? null);
  const valueOf = ({ data, info }) => decode(data) ?? info?.user ?? null;
  const clients = {};
  const maps = {};

  return {
    async connect(name, token) {
      const client = (clients[name] ??= new Centrifuge(endpoints, { token, ...clientOptions }));
      const connected = new Promise((resolve) => client.once('connected', resolve));
      client.connect();
      return (await connected).client;
    },
    disconnect: (name) => clients[name].disconnect(),

    /** `tokens` are what getToken gives, the last one again and again. */
    subscribe(name, channel, { kind = 'newMapSubscription', tokens, ...options }) {
      const map = { mirror: {}, events: [], errors: [], tokenCalls: 0 };
      const getToken = tokens && (async () => tokens[Math.min(map.tokenCalls++, tokens.length - 1)]);
      const sub = clients[name][kind](channel, { minResubscribeDelay: 10, maxResubscribeDelay: 100, getToken, ...options });
      sub.on('sync', ({ entries }) => {
        map.mirror = Object.fromEntries(entries.map((entry) => [entry.key, valueOf(entry)]));
        map.events.push(`sync ${entries.length}`);
      });
      sub.on('update', (entry) => {
        if (entry.removed) delete map.mirror[entry.key];
        else map.mirror[entry.key] = valueOf(entry);
        map.events.push(`${entry.removed ? 'remove' : 'write'} ${entry.key}`);
      });
      sub.on('subscribed', ({ recovered }) => recovered && map.events.push('recovered'));
      sub.on('subscribing', ({ code }) => code >= 100 && map.events.push(`again ${code}`));
      sub.on('unsubscribed', ({ code }) => map.events.push(`ended ${code}`));
      sub.on('error', ({ error }) => map.errors.push(error));
      sub.subscribe();
      maps[`${name} ${channel}`] = { map, sub };
    },
    view: (name, channel) => maps[`${name} ${channel}`].map,
    deltaCount: (name, channel) => maps[`${name} ${channel}`].sub.deltaStats().numDeltaPayloads,
    /** Removes the key if `data` is null. Resolves to 'ok' or the error's code. */
    change(name, channel, key, data) {
      const { sub } = maps[`${name} ${channel}`];
      return (data === null ? sub.remove(key) : sub.publish(key, encode(data))).then(() => 'ok', ({ code }) => code);
    },
  };
}

const namespace = (name, map, more) => ({
  name, subscription_type: 'map', allow_subscribe_for_client: true,
  map: { min_page_size: 1, subscribe_catch_up_timeout: '-1s', ...map }, ...more,
});
const WRITABLE = { allow_publish_for_subscriber: true, allow_remove_for_subscriber: true };

export function startMapServer(t, origins = []) {
  const namespaces = [
    namespace('board', { mode: 'persistent', stream_size: 20, stream_ttl: '1h', ...WRITABLE }, { allow_tags_filter: true }),
    namespace('doc', { mode: 'recoverable', key_ttl: '1h' }, { allowed_delta_types: ['fossil'], delta_publish: true }),
    namespace('cursor', {
      mode: 'ephemeral', key_ttl: '1h', client_key: 'client_id', remove_client_on_unsubscribe: true, ...WRITABLE,
    }),
    namespace('room', { mode: 'persistent' }, {
      map_clients_presence_channel_prefix: 'clients:', map_users_presence_channel_prefix: 'users:',
    }),
    namespace('clients', { mode: 'recoverable', key_ttl: '1h' }, { subscription_type: 'map_clients' }),
    namespace('users', { mode: 'ephemeral', key_ttl: '1h' }, { subscription_type: 'map_users' }),
  ];
  return startServer(t, { ...ALL_TRANSPORTS, client: { allowed_origins: origins }, channel: { namespaces } });
}

/** The last two arguments of createMapApp(). */
export function sdkArguments(server, transport) {
  const endpoint = transport === 'websocket' ? server.websocketUrl : `${server.url}/connection/${transport}`;
  return [[{ transport, endpoint }], { emulationEndpoint: `${server.url}/emulation`, timeout: DEADLINE_MS }];
}

/** Waits until `read()` gives `expected`, and shows the difference if it never does. */
async function becomes(read, expected) {
  await until(async () => isDeepStrictEqual(await read(), expected)).catch(() => {});
  assert.deepEqual(await read(), expected);
}

let clientCount = 0;

/** `app(method, ...args)` calls a method of createMapApp()'s result, wherever that is. */
function toolsFor(t, server, app) {
  /** Writes each `[key, data, tags]` in order, or removes the key if there is no data. */
  async function write(channel, ...changes) {
    const commands = changes.map(([key, data, tags]) =>
      ({ [data === undefined ? 'map_remove' : 'map_publish']: { channel, key, data, tags } }));
    assert.deepEqual((await server.api('batch', { commands })).replies.map(Object.keys), commands.map(Object.keys));
  }

  async function stateOf(channel) {
    const { entries = [] } = await server.result('map_read_state', { channel, limit: -1 });
    return Object.fromEntries(entries.map(({ key, data }) => [key, data]));
  }

  async function connect(user = 'ann') {
    const name = String(++clientCount);
    const reconnect = () => app('connect', name, signToken({ sub: user }));
    const disconnect = () => app('disconnect', name);
    defer(t, disconnect);

    /** Resolves once the subscription has had its first event. */
    async function subscribe(channel, options = {}) {
      const view = () => app('view', name, channel);
      await app('subscribe', name, channel, options);
      await until(async () => (await view()).events.length > 0, `an event of ${channel}`);
      const emits = (events) => becomes(async () => (await view()).events, events);
      const holds = (mirror) => becomes(async () => (await view()).mirror, mirror);
      return {
        view, emits, holds,
        mirrors: async () => holds(await stateOf(channel)),
        deltaCount: () => app('deltaCount', name, channel),
        change: (key, data) => app('change', name, channel, key, data),
      };
    }
    return { id: await reconnect(), subscribe, disconnect, reconnect };
  }
  return { server, write, connect };
}

const numbered = (first, last, tagsOf = () => undefined) => range(first, last).map((n) => [`k${n}`, n, tagsOf(n)]);
const writesOf = (changes) => changes.map(([key]) => `write ${key}`);

const SCENARIOS = {
  async 'loads each mode in pages, with one sync, and then gets updates'({ write, connect }) {
    const ann = await connect();
    for (const channel of ['board:pages', 'doc:pages', 'cursor:pages']) {
      await write(channel, ...numbered(1, 10));
      const map = await ann.subscribe(channel, { pageSize: 3 });
      await map.mirrors();

      await write(channel, ['k1', { text: 'ü€😀' }], ['k2'], ['new', 0]);

      await map.emits(['sync 10', 'write k1', 'remove k2', 'write new']);
      await map.mirrors();
    }
  },

  async 'ends a load right while the map changes'({ write, connect }) {
    const ann = await connect();
    for (const channel of ['doc:busy', 'cursor:busy']) {
      await write(channel, ...numbered(1, 20));
      const subscribing = ann.subscribe(channel, { pageSize: 2 });
      for (const n of range(1, 10)) await write(channel, [`k${n}`], [`k${21 - n}`, -n], [`a${n}`, n]);

      await (await subscribing).mirrors();
    }
  },

  async 'recovers what it missed, and loads again after 112 when that is too much'({ write, connect }) {
    const ann = await connect();
    const map = await ann.subscribe('board:away', { pageSize: 3 });
    const strict = await ann.subscribe('board:strict', { unrecoverableStrategy: 'fatal' });
    const cursors = await ann.subscribe('cursor:away');

    await ann.disconnect();
    await write('board:away', ...numbered(1, 19), ['k1']);
    await write('cursor:away', ['a', 1]);
    await ann.reconnect();
    const recovery = ['sync 0', 'recovered', ...writesOf(numbered(1, 19)), 'remove k1'];
    await map.emits(recovery);
    await cursors.emits(['sync 0', 'sync 1']);
    await strict.emits(['sync 0', 'recovered']);

    await ann.disconnect();
    for (const channel of ['board:away', 'board:strict']) await write(channel, ...numbered(20, 40));
    await ann.reconnect();
    await map.emits([...recovery, 'sync 39']);
    await map.mirrors();
    await strict.emits(['sync 0', 'recovered', 'ended 112']);
  },

  async 'loads again after 2500 when the map is cleared'({ server, write, connect }) {
    const ann = await connect();
    for (const channel of ['board:cleared', 'cursor:cleared']) {
      await write(channel, ['old', 1]);
      const map = await ann.subscribe(channel);

      await server.result('map_clear', { channel });

      await map.emits(['sync 1', 'again 2500', 'sync 0']);
      await write(channel, ['new', 2]);
      await map.holds({ new: 2 });
    }
  },

  async 'decodes deltas by key, live and after a break'({ write, connect }) {
    const text = (ending) => `${'The same long beginning, é. '.repeat(10)}${ending}`;
    const changes = (n) => [['a', text(`é${n}`)], ['b', [text(n)]], ['a', text(`è${n}`)], ['b'], ['b', [text('€')]]];
    await write('doc:deltas', ['a', text('')], ['b', [text('')]], ['c', 1]);
    const ann = await connect();
    const map = await ann.subscribe('doc:deltas', { delta: 'fossil', pageSize: 2 });
    await map.mirrors();

    await write('doc:deltas', ...changes(1));
    await map.mirrors();
    await becomes(map.deltaCount, 3);

    await ann.disconnect();
    await write('doc:deltas', ...changes(2), ['c', 2]);
    await ann.reconnect();
    await map.mirrors();
    await write('doc:deltas', ...changes(3), ['c', 3]);
    await map.mirrors();
    assert.deepEqual((await map.view()).events.filter((event) => !/^write|^remove/.test(event)), ['sync 3', 'recovered']);
  },

  async 'gets only what its filter matches, in every phase'({ write, connect }) {
    const tagsOf = (n) => ({ team: n % 3 ? 'blue' : 'red' });
    await write('board:teams', ...numbered(1, 9, tagsOf));
    const ann = await connect();
    const map = await ann.subscribe('board:teams', { tagsFilter: tagIs('team', 'red'), pageSize: 2 });

    await write('board:teams', ['k1'], ['k3'], ...numbered(10, 12, tagsOf));
    await map.holds({ k6: 6, k9: 9, k12: 12 });
    await ann.disconnect();
    await write('board:teams', ['k2'], ['k6'], ...numbered(13, 16, tagsOf));
    await ann.reconnect();

    await map.emits(['sync 3', 'remove k3', 'write k12', 'recovered', 'remove k6', 'write k15']);
  },

  async 'writes and removes keys where it may'({ connect }) {
    const [ann, bob] = [await connect(), await connect('bob')];
    const [annBoard, bobBoard] = [await ann.subscribe('board:shared'), await bob.subscribe('board:shared')];
    const [annCursors, bobCursors] = [await ann.subscribe('cursor:shared'), await bob.subscribe('cursor:shared')];
    const readOnly = await ann.subscribe('doc:shared');

    assert.equal(await annBoard.change('a', { n: 1 }), 'ok');
    await bobBoard.holds({ a: { n: 1 } });
    assert.equal(await bobBoard.change('a', null), 'ok');
    await annBoard.emits(['sync 0', 'write a', 'remove a']);
    assert.deepEqual([await readOnly.change('a', 1), await readOnly.change('a', null)], [103, 103]);

    await annCursors.change(bob.id, [1, 2]);
    await bobCursors.holds({ [ann.id]: [1, 2] });
    await ann.disconnect();
    await bobCursors.holds({});
  },

  async 'follows the clients and the users of a channel'({ connect }) {
    const [ann, phone, laptop] = [await connect(), await connect('bob'), await connect('bob')];
    await ann.subscribe('room:1');
    const clients = await ann.subscribe('clients:room:1', { kind: 'newMapClientsSubscription', pageSize: 1 });
    const users = await ann.subscribe('users:room:1', { kind: 'newMapUsersSubscription' });

    for (const device of [phone, laptop]) await device.subscribe('room:1');
    await clients.holds({ [ann.id]: 'ann', [phone.id]: 'bob', [laptop.id]: 'bob' });
    await phone.disconnect();

    await clients.holds({ [ann.id]: 'ann', [laptop.id]: 'bob' });
    await users.holds({ ann: null, bob: null });
    await (await laptop.subscribe('clients:room:1')).emits(['ended 103']);
  },

  async 'refreshes its token, and loads again after 2502 if the filter has changed'({ write, connect }) {
    const ann = await connect();
    async function subscribeAs(channel, nextTeam) {
      await write(channel, ['r1', 1, { team: 'red' }], ['r2', 2, { team: 'red' }], ['b', 3, { team: 'blue' }]);
      const token = (team, lifetime) =>
        signToken({ sub: 'ann', channel, exp: unixTime(lifetime), server_tags_filter: tagIs('team', team) });
      // The first token must outlast a load of three pages.
      return ann.subscribe(channel, { tokens: [token('red', 2 * LEEWAY_S), token(nextTeam, 3600)], pageSize: 1 });
    }
    const [same, changed] = await Promise.all([subscribeAs('$board:same', 'red'), subscribeAs('$board:changed', 'blue')]);

    await changed.emits(['sync 2', 'again 2502', 'sync 1']);
    await changed.holds({ b: 3 });
    await becomes(async () => (await same.view()).tokenCalls, 2);
    await same.change('not matched', 0); // Its reply follows that of the refresh.
    await write('$board:same', ['r1']);
    await same.emits(['sync 2', 'remove r1']);
    assert.deepEqual((await same.view()).errors, []);
  },
};

/** Runs each scenario as a subtest of `suite`, one after another. */
export async function runMapScenarios(suite, server, app) {
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    await suite.test(name, (t) => scenario(toolsFor(t, server, app)));
  }
}
