// Several nodes around one broker.
import { openChannels } from './options.js';
import { startNats } from './nats.js';
import { startRedis } from './redis.js';
import { startServer } from './server.js';
import { ALL_TRANSPORTS } from './streams.js';
import { signToken } from './tokens.js';
import { DEADLINE_MS, until } from './waiting.js';

/** Where a test breaks nothing, no call to the engine may fail for lack of CPU. */
export const PATIENT = { io_timeout: `${DEADLINE_MS}ms`, connect_timeout: `${DEADLINE_MS}ms` };

export async function onRedis(t) {
  return { engine: (await startRedis(t)).engine(PATIENT) };
}

export async function onNats(t) {
  return { broker: (await startNats(t)).broker() };
}

/** Each starts a broker and gives the configuration for it, by the words for a test's name. */
export const BROKERS = Object.entries({ Redis: onRedis, NATS: onNats });

/** A node with every transport on, and open channels. */
export const startNode = (t, config) =>
  startServer(t, { ...ALL_TRANSPORTS, channel: openChannels(), ...config });

/** Waits until each of `nodes` lists as many as there are. */
export async function acquainted(nodes) {
  for (const node of nodes) {
    const count = async () => (await node.api('info')).result?.nodes.length;
    await until(async () => (await count()) === nodes.length, `${nodes.length} nodes in info`);
  }
}

/** A node for each configuration, once they know each other. */
export async function startNodes(t, ...configs) {
  const starts = configs.map((config) => startNode(t, config));
  await Promise.allSettled(starts);
  const nodes = await Promise.all(starts);
  await acquainted(nodes);
  return nodes;
}

/** How a connect to `node` ends, with a token that has `claims`. */
export async function connectOutcome(node, claims) {
  const client = await node.open();
  const outcome = await client.outcome('connect', { token: signToken(claims) });
  client.destroy();
  return outcome;
}

export async function untilReady(node, status = 200) {
  const probe = async () => {
    const response = await node.request('GET', '/ready');
    return response.status === status && response;
  };
  return until(probe, `/ready to be ${status}`);
}

/** Ends a node with no word to the others. */
export async function crash(node) {
  node.expectedStatus = 'SIGKILL';
  await node.stop('SIGKILL');
}
