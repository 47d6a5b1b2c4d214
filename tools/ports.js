// How the tests and the benchmarks find a port for a program that cannot find its own.
import { randomInt } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';

// Below the range from which the kernel hands out ports by itself.
const FIRST_PORT = 12_000;
const LAST_PORT = 32_000;

/**
 * A loopback TCP port that stays free until `lock` is closed. That is the UDP port of the same
 * number, which keeps other callers away, in any process.
 * @returns {Promise<{port: number, lock: dgram.Socket}>}
 */
export async function lockFreePort() {
  for (;;) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    const lock = dgram.createSocket('udp4');
    try {
      await once(lock.bind(port, '127.0.0.1'), 'listening');
      const trial = net.createServer().listen(port, '127.0.0.1');
      await once(trial, 'listening');
      await once(trial.close(), 'close');
      return { port, lock };
    } catch (error) {
      lock.close();
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EADDRINUSE') throw error;
    }
  }
}
