// Several nodes around one broker.
import { startNats } from './nats.js';
import { PATIENT, openChannels, sqliteEngine } from './options.js';
import { startRedis } from './redis/index.js';
import { startServer } from './server.js';
import { signToken } from './tokens.js';
import { ALL_TRANSPORTS } from './transports.js';
import { allSettledOrThrow, until } from './waiting.js';

export async function onRedis(t) {
  return { engine: (await startRedis(t)).engine(PATIENT) };
}

export async function onNats(t) {
  return { broker: (await startNats(t)).broker() };
}

/** Pairs of a name for a test's title and a function that starts a broker and gives its options. */
export const BROKERS = Object.entries({ Redis: onRedis, NATS: onNats });

/** The same for each engine that keeps history. */
export const ENGINES = Object.entries({
  memory: () => ({}), SQLite: (t) => ({ engine: sqliteEngine(t) }), Redis: onRedis,
});

/** A node with every transport on, and open channels. */
export const startNode = (t, config) =>
  startServer(t, { ...ALL_TRANSPORTS, channel: openChannels(), ...config });

/** Waits until the `info` of each of `nodes` lists all of them. */
export async function untilClustered(nodes) {
  for (const node of nodes) {
    const count = async () => (await node.api('info')).result?.nodes.length;
    await until(async () => (await count()) === nodes.length, `${nodes.length} nodes in info`);
  }
}

/** A node for each configuration, once they know each other. */
export async function startNodes(t, ...configs) {
  const nodes = await allSettledOrThrow(configs.map((config) => startNode(t, config)));
  await untilClustered(nodes);
  return nodes;
}

/** How a connect to `node` ends, with a token that has `claims`. */
export async function connectOutcome(node, claims) {
  const client = await node.open();
  const outcome = await client.outcome('connect', { token: signToken(claims) });
  client.destroy();
  return outcome;
}

/** Waits until /ready answers with `status`, and returns that response. */
export function untilReady(node, status = 200) {
  return until(async () => {
    const response = await node.request('GET', '/ready');
    return response.status === status && response;
  }, `/ready to be ${status}`);
}

/** Kills a node, so that it cannot tell the others. */
export const crash = (node) => node.stop('SIGKILL');
