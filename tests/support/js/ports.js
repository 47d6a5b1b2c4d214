import { randomInt } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { defer } from './cleanup.js';

// Below the range from which the kernel hands out ports by itself.
const FIRST_PORT = 12_000;
const LAST_PORT = 32_000;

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
 * or that must get it back after a restart. The UDP port of the same number is held as a lock
 * against other tests, in any process.
 */
export async function reservePort(t) {
  for (;;) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    const lock = dgram.createSocket('udp4');
    try {
      await once(lock.bind(port, '127.0.0.1'), 'listening');
      const trial = net.createServer().listen(port, '127.0.0.1');
      await once(trial, 'listening');
      await once(trial.close(), 'close');
      defer(t, () => lock.close());
      return port;
    } catch (error) {
      lock.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}
