// The machine that the benchmarks run on: its description and its cores.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import os from 'node:os';

/**
 * @typedef {object} Cores  Lists of CPUs, as taskset takes them.
 * @property {string} server
 * @property {string} load
 * @property {string} pair  For a server on two threads. With only two cores, one is the load's.
 */

/**
 * Pins this process, and so gyre-bench, to the last core that it may use. The first is the server's.
 * @returns {Cores}
 */
export function assignCores() {
  const status = readFileSync('/proc/self/status', 'utf8');
  const allowed = (/^Cpus_allowed_list:\s*(.*)/m.exec(status)?.[1] ?? '').split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => String(first + index));
  });
  if (allowed.length < 2) {
    throw new Error('two cores are needed: one for the server and one for the load');
  }
  const load = allowed[allowed.length - 1];
  execFileSync('taskset', ['-apc', load, String(process.pid)]);
  return { server: allowed[0], load, pair: allowed.slice(0, 2).join() };
}

export function describeMachine() {
  const release = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  const processor = readFileSync('/proc/cpuinfo', 'utf8');
  const generation = /^cpu family\s*: (\d+)\nmodel\s*: (\d+)/m.exec(processor);
  const cpus = os.cpus();
  return [
    `${cpus.length} cores of ${cpus[0].model.trim()}` +
      (generation ? ` (family ${generation[1]}, model ${generation[2]})` : ''),
    /\bhypervisor\b/.test(processor) && 'virtualised',
    `${Math.round(os.totalmem() / 2 ** 30)} GiB`,
    /^PRETTY_NAME="(.*)"/m.exec(release)?.[1],
    `Linux ${/^[\d.]+/.exec(os.release())?.[0]}`,
  ]
    .filter(Boolean)
    .join(', ');
}
