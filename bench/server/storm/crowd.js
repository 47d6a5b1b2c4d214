// Clients without tokens that all dial at once, and try again as the JavaScript SDK does.
import { randomInt } from 'node:crypto';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel } from '../pacing.js';
import { HOST } from '../program.js';
import { webSocket } from '../transports.js';

// The SDK's defaults.
const TIMEOUT_MS = 5000;
const MIN_DELAY_MS = 500;
const MAX_DELAY_MS = 20_000;

/** @type {net.Socket[]} */
const admitted = [];

/** @param {number} step  How many times the client has waited before. */
function backoff(step) {
  const spread = Math.min(MAX_DELAY_MS, MIN_DELAY_MS * 2 ** step);
  return Math.min(MAX_DELAY_MS, MIN_DELAY_MS + randomInt(spread + 1));
}

/**
 * The reply to a connect, or nothing if the connection fails or the reply is overdue.
 * @param {net.Socket} socket
 * @param {string} user
 * @returns {Promise<string | undefined>}
 */
function replyToConnect(socket, user) {
  /** @type {NodeJS.Timeout} */
  let timer;
  return new Promise((resolve) => {
    const giveUp = () => resolve(undefined);
    timer = setTimeout(giveUp, TIMEOUT_MS);
    socket.on('error', giveUp).on('close', giveUp);
    const command = JSON.stringify({ id: 1, connect: { data: { user } } });
    // The handshake has the timeout, and then the command has it again.
    webSocket(socket, command, resolve).then(() => timer.refresh(), giveUp);
  }).finally(() => clearTimeout(timer));
}

/**
 * Whether `user` got in. A refusal after which an SDK would not try again is thrown.
 * @param {number} port
 * @param {string} user
 */
async function attempt(port, user) {
  const socket = net.connect(port, HOST).setNoDelay();
  const reply = await replyToConnect(socket, user);
  const { connect, error } = JSON.parse(reply ?? '{}');
  if (connect?.data?.welcome === user) {
    admitted.push(socket);
    return true;
  }
  if (socket.readyState === 'open') socket.resetAndDestroy();
  else socket.destroy();
  if (reply && !error?.temporary) throw new Error(`the server sent ${user} ${reply}`);
  return false;
}

/**
 * Returns once all `count` are in, with the number of attempts that failed.
 * @param {number} port
 * @param {number} count
 */
export async function arrive(port, count) {
  let retries = 0;
  await inParallel(count, count, async (index) => {
    for (let step = 0; !(await attempt(port, `visitor${index}`)); ++step, ++retries) {
      await sleep(backoff(step));
    }
  });
  return retries;
}

/** A reset leaves no port waiting, which the next trial would need. */
export function leave() {
  for (const socket of admitted.splice(0)) socket.resetAndDestroy();
}
