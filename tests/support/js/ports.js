import { once } from 'node:events';
import { lockFreePort } from '../../../tools/ports.js';
import { defer } from './cleanup.js';

/** Has a TCP or HTTP server of Node's listen on loopback until test `t` ends. Returns its port. */
export async function listenOnLoopback(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(t, () => {
    server.close();
    server.closeAllConnections?.();
  });
  return server.address().port;
}

/**
 * A loopback TCP port that stays free until test `t` ends, for a program that cannot find its own
 * or that must get it back after a restart.
 */
export async function reservePort(t) {
  const { port, lock } = await lockFreePort();
  defer(t, () => lock.close());
  return port;
}
