// Gyre nodes that share a Redis, and what tests ask of them.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { defer } from '../cleanup.js';
import { snippet } from '../files.js';
import { HISTORY, JOIN_LEAVE, PATIENT, RECOVERY, openChannels } from '../options.js';
import { startServer } from '../server.js';
import { until } from '../waiting.js';
import { startRedis } from './topology.js';

function documentedAccount(language) {
  const [, user, rights] = snippet('cluster.md', language).match(/SETUSER (\w+) on >PASSWORD(.*)/s);
  return { user, password: `${language}-password`, rights: rights.replace(/\s+/g, ' ') };
}

/** Options for any topology, which leave Gyre only the rights that docs/cluster.md lists. */
export const LEAST_RIGHTS = {
  ...documentedAccount('redis'),
  sentinelAccess: documentedAccount('sentinel'),
};

/** Requires that no server has refused anything for lack of rights. */
export async function assertNothingDenied({ servers, sentinels = [] }) {
  for (const server of [...servers, ...sentinels]) {
    assert.deepEqual(await server.call('ACL', 'LOG'), []);
  }
}

/** The push that ends a positioned subscription which may have missed something. */
export const insufficient = (channel) => ({
  channel,
  unsubscribe: { code: 2500, reason: 'insufficient state' },
});

const CHANNELS = openChannels({}, {
  kept: HISTORY,
  stream: { ...RECOVERY, history_size: 10_000, allowed_delta_types: ['fossil'] },
  room: { ...JOIN_LEAVE, presence: true, allow_presence_for_client: true },
});

/** A node with the namespaces above. Its position check is too rare to hide a lost notice. */
export function startNode(t, engine, { client, ...config } = {}, options = {}) {
  return startServer(t, {
    engine,
    channel: CHANNELS,
    client: { channel_position_check_delay: '1h', ...client },
    ...config,
  }, options);
}

/** One Redis and a node on it, whose calls do not time out: `{ redis, node }`. */
export async function startNodeOnRedis(t, config) {
  const redis = await startRedis(t);
  return { redis, node: await startNode(t, redis.engine(PATIENT), config) };
}

export async function startTwoNodes(t, engine, config) {
  return [await startNode(t, engine, config), await startNode(t, engine, config)];
}

/** Requires that a publication made on one node reaches a new subscriber of another. */
export async function assertDelivers(from, to, channel = 'stream:check') {
  const client = await to.connect({ channels: [channel] });
  await from.publish(channel, 'delivered');
  assert.deepEqual(await client.nextPayloads(1), ['delivered']);
  client.destroy();
}

/** Waits until a publication made on `from` reaches a plain subscriber of `channel` on `to`. */
export async function untilDelivered(from, to, channel) {
  await until(async () => {
    const client = await to.connect();
    const sent = (await client.outcome('subscribe', { channel })) === 'ok' &&
      (await from.api('publish', { channel, data: 'again' })).result;
    const push = sent ? await client.nextPush() : undefined;
    client.destroy();
    return push?.pub?.data === 'again';
  }, 'delivery to resume');
}

/** The result of a publish that is repeated until it succeeds. */
export function publishOnceAble(node, channel, data) {
  return until(async () => (await node.api('publish', { channel, data })).result, 'a publish');
}

/** Publishes 1, 2, 3... through a node, eight calls at a time, until it is stopped. */
export class Publisher {
  /** The API's reply to each publication, in order. */
  replies = [];
  #stopping = false;
  #stopped;

  constructor(t, node, channel) {
    this.#stopped = this.#run(node, channel);
    this.#stopped.catch(() => (this.#stopping = true));
    defer(t, () => this.stop());
  }

  async #run(node, channel) {
    while (!this.#stopping) {
      const commands = Array.from({ length: 8 }, (_, i) => ({
        publish: { channel, data: this.replies.length + i + 1 },
      }));
      this.replies.push(...(await node.api('batch', { commands, parallel: true })).replies);
      // A steady load rather than all that the machine can bear.
      await sleep(10);
    }
  }

  /** Waits until it has made some more. */
  async progress() {
    const goal = this.replies.length + 24;
    await until(() => this.#stopping || this.replies.length >= goal, 'more publications');
  }

  /** Returns `replies`. */
  async stop() {
    this.#stopping = true;
    await this.#stopped;
    return this.replies;
  }
}
