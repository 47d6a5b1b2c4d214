// The benchmarks' programs, which are built beside the server under test.
import path from 'node:path';
import { API_KEY } from './listener.js';
import { Process } from './process.js';
import { GYRE } from './server.js';
import { SECRET } from './tokens.js';

/** The variables that lead the harness to the programs. */
export const PROGRAMS = {
  GYRE_BIN: GYRE,
  GYRE_BENCH_BIN: path.join(path.dirname(GYRE), 'gyre-bench'),
  GYRE_FLOOR_BIN: path.join(path.dirname(GYRE), 'gyre-floor'),
};

/** Runs gyre-bench with the words of `line`, and returns `{ status, stdout, stderr }`. */
export function runGenerator(line, launcher = []) {
  const env = { GYRE_BENCH_API_KEY: API_KEY, GYRE_BENCH_TOKEN_SECRET: SECRET };
  return new Process([...launcher, PROGRAMS.GYRE_BENCH_BIN, ...line.trim().split(' ')], { env }).finished();
}
