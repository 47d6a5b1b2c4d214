// Map channels, as a raw client and a backend use them.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { range } from './cases.js';
import { applyDelta, payloadBytes } from './fossil.js';
import { merge, startServer } from './server.js';

/** A subscribe's `type` for each `subscription_type` of a map. */
export const MAP_TYPES = { map: 1, map_clients: 2, map_users: 3 };

export const PHASE = { live: 0, stream: 1, state: 2 };

/**
 * A namespace of maps that any user may load, in pages as small as one entry. Its keys outlast a
 * test unless `map` has a `key_ttl`. `options` are the namespace's other options.
 */
export function mapNamespace(name, mode, map = {}, options = {}) {
  const expiry = mode === 'persistent' ? {} : { key_ttl: '1h' };
  return {
    name,
    subscription_type: 'map',
    allow_subscribe_for_client: true,
    map: { mode, ...expiry, min_page_size: 1, subscribe_catch_up_timeout: '-1s', ...map },
    ...options,
  };
}

export const MAP_MODES = ['ephemeral', 'recoverable', 'persistent'];

/** A mapNamespace() for each mode, with the mode as its name. */
export const inEachMode = (map, options) =>
  MAP_MODES.map((mode) => mapNamespace(mode, mode, map, options));

/** Starts a server that has these namespaces. */
export const startWithMaps = (t, namespaces, config = {}) =>
  startServer(t, merge({ channel: { namespaces } }, config));

/** `count` keys, `k001` first, each with its number as its data. */
export const numberedKeys = (count) =>
  Object.fromEntries(range(1, count).map((n) => [`k${String(n).padStart(3, '0')}`, n]));

export const keysOf = (entries = []) => entries.map(({ key }) => key);

/** Writes one key through the server API, and returns the result. */
export const writeKey = (server, channel, key, data, params) =>
  server.result('map_publish', { channel, key, data, ...params });

export const removeKey = (server, channel, key, params) =>
  server.result('map_remove', { channel, key, ...params });

/** Writes each property of `values`, in order, with one batch call. */
export async function writeKeys(server, channel, values, params) {
  const write = ([key, data]) => ({ map_publish: { channel, key, data, ...params } });
  const commands = Object.entries(values).map(write);
  const { replies } = await server.api('batch', { commands });
  assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
}

/** The data of each key, as the server API reads it. */
export async function readMap(server, channel) {
  const values = {};
  let cursor;
  do {
    const page = await server.result('map_read_state', { channel, limit: 1000, cursor });
    for (const { key, data } of page.entries ?? []) values[key] = data;
    ({ cursor } = page);
  } while (cursor);
  return values;
}

/**
 * A Client's copy of one map, loaded and kept as the SDK does it, but a step at a time and with no
 * retries. A pushed change that does not follow the one before it fails the test.
 */
export class MapMirror {
  /** The last publication of each key. With deltas, its `data` is the rebuilt value. */
  entries = new Map();
  /** The results of the current load. */
  results = [];
  /** The changes pushed since the current load went live, as they were sent. */
  changes = [];
  /** `{ offset, epoch }` of the last change that it has, if the map has a stream. */
  position;
  isLive = false;
  /** The unsubscribe push that has ended the subscription. */
  ending;

  #fields;
  #next;
  #id;
  #bases = new Map();

  /**
   * `fields` are repeated in every request: `type`, `limit`, `token`, `tf`, `delta`. `skips` says
   * that changes may be left out, as they are by a `server_tags_filter`.
   */
  constructor(client, channel, { skips = false, ...fields } = {}) {
    this.client = client;
    this.channel = channel;
    this.skips = skips || Boolean(fields.tf);
    this.#fields = { channel, type: MAP_TYPES.map, ...fields };
    this.#next = { phase: PHASE.state };
    client.on('reply', (reply) => this.#onReply(reply));
    client.on('push', (push) => this.#onPush(push));
  }

  /** A mirror that has loaded the map. */
  static async load(client, channel, fields) {
    const mirror = new MapMirror(client, channel, fields);
    await mirror.load();
    return mirror;
  }

  /** The data of each key. */
  get values() {
    return Object.fromEntries([...this.entries].map(([key, { data }]) => [key, data]));
  }

  /** What step() would send. */
  get nextRequest() {
    return { ...this.#fields, ...this.#next };
  }

  /** Sends the load's next request, with `changes` to it, and returns the whole reply. */
  step(changes) {
    this.#id = MapMirror.#nextId++;
    this.client.send({ id: this.#id, subscribe: { ...this.nextRequest, ...changes } });
    return this.client.reply(this.#id);
  }

  /** Far above the ids of Client.call(). */
  static #nextId = 1_000_000;

  /** Steps to the end of the load, and returns 'ok' or the code of the error that ends it. */
  async tryToLoad() {
    for (;;) {
      const { error, subscribe } = await this.step();
      if (error) return error.code;
      if (!subscribe.phase) return 'ok';
    }
  }

  /** Steps to the end of the load, which must succeed, and returns the live result. */
  async load() {
    assert.equal(await this.tryToLoad(), 'ok', `the load of ${this.channel} failed`);
    return this.results.at(-1);
  }

  /** Forgets the map, so that the next step begins a load of the state. Returns this. */
  restart() {
    this.#begin({ phase: PHASE.state });
    this.entries.clear();
    this.#bases.clear();
    this.position = undefined;
    return this;
  }

  /** Makes the next step begin a load from the position, on this client or another. Returns this. */
  resume(client = this.client) {
    if (client !== this.client) {
      this.client = client;
      client.on('reply', (reply) => this.#onReply(reply));
      client.on('push', (push) => client === this.client && this.#onPush(push));
    }
    this.#begin({ phase: PHASE.stream, recover: true, ...this.position });
    return this;
  }

  async unsubscribe() {
    await this.client.result('unsubscribe', { channel: this.channel });
    this.isLive = false;
  }

  /** Waits until the data of each key is that of `values`. */
  async untilEquals(values) {
    const isEqual = () => isDeepStrictEqual(this.values, values);
    await this.client.until(() => isEqual() || this.ending).catch((error) => {
      assert.deepEqual(this.values, values);
      throw error;
    });
    assert.deepEqual(this.values, values, this.ending && JSON.stringify(this.ending));
  }

  /** Waits for the unsubscribe push, and returns its code. */
  async ended() {
    return (await this.client.until(() => this.ending, `the end of ${this.channel}`)).code;
  }

  #begin(request) {
    this.#next = request;
    this.results = [];
    this.changes = [];
    this.isLive = false;
    this.ending = undefined;
  }

  // It runs as the reply arrives, because pushes may follow in the same message.
  #onReply({ id, subscribe: result }) {
    if (id !== this.#id || !result) return;
    this.results.push(result);
    const { phase = PHASE.live, cursor, epoch, offset = 0 } = result;
    for (const entry of [...(result.state ?? []), ...(result.publications ?? [])]) {
      this.#apply(entry);
    }
    if (phase === PHASE.live) {
      this.isLive = true;
      this.position = result.recoverable ? { offset, epoch } : undefined;
    } else if (cursor) {
      this.#next = { phase: PHASE.state, cursor, epoch, offset };
    } else {
      const recover = this.#next.recover;
      this.#next = { phase: PHASE.stream, epoch, offset, ...(recover && { recover }) };
    }
  }

  #onPush({ channel, pub, unsubscribe }) {
    if (channel !== this.channel || !this.isLive) return;
    if (unsubscribe) {
      this.ending = unsubscribe;
      this.isLive = false;
    }
    if (!pub) return;
    if (this.position) {
      const step = pub.offset - this.position.offset;
      const follows = this.skips ? step >= 1 : step === 1;
      assert.ok(follows, `offset ${pub.offset} came after ${this.position.offset}`);
      this.position = { offset: pub.offset, epoch: pub.epoch || this.position.epoch };
    }
    this.changes.push(pub);
    this.#apply(pub);
  }

  #apply(publication) {
    const { key, removed, delta, data } = publication;
    if (removed) {
      this.#bases.delete(key);
      this.entries.delete(key);
    } else if (this.#fields.delta && !this.#fields.tf && data !== undefined) {
      if (this.client.format === 'json') assert.equal(typeof data, 'string');
      const sent = payloadBytes(data, this.client.format);
      assert.ok(!delta || this.#bases.has(key), `a delta of ${key} came without a base`);
      const bytes = delta ? applyDelta(this.#bases.get(key), sent) : sent;
      assert.ok(bytes, `the delta of ${key} does not fit its base`);
      this.#bases.set(key, bytes);
      this.entries.set(key, { ...publication, data: JSON.parse(bytes) });
    } else {
      this.entries.set(key, publication);
    }
  }
}
