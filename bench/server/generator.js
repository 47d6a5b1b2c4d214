// Runs gyre-bench, on this process's core.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { executable } from './program.js';
import { API_KEY, TOKEN_SECRET } from './server.js';

const BUILT = fileURLToPath(new URL('../../build/gyre-bench', import.meta.url));

/**
 * Returns the JSON that it prints.
 * @param {string[]} args
 * @param {Record<string, unknown>} flags  Options with values, by their names.
 * @param {number} seconds  After so long it is ended.
 * @returns {Promise<any>}
 */
export function runGenerator(args, flags, seconds) {
  const program = executable(process.env.GYRE_BENCH_BIN || BUILT, 'set GYRE_BENCH_BIN');
  const words = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)]);
  const options = {
    env: { GYRE_BENCH_API_KEY: API_KEY, GYRE_BENCH_TOKEN_SECRET: TOKEN_SECRET },
    timeout: Math.ceil(seconds * 1000),
    killSignal: /** @type {const} */ ('SIGKILL'),
  };
  return new Promise((resolve, reject) => {
    const child = execFile(program, [...args, ...words], options, (error, stdout, stderr) => {
      process.off('exit', kill);
      // A load that lost messages fails too, but has a result.
      if (stdout.startsWith('{')) resolve(JSON.parse(stdout));
      else reject(new Error(stderr.trim() || `gyre-bench ended with ${error?.signal ?? error?.code}`));
    });
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
  });
}
