// What Linux says about a process, and which cores it runs on.
import { execFile, execFileSync } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';

/**
 * @param {number} pid
 * @param {string} name
 */
function statusField(pid, name) {
  const found = readFileSync(`/proc/${pid}/status`, 'utf8').match(`\n${name}:\\s*(.*)`);
  if (!found) throw new Error(`/proc/${pid}/status has no ${name}`);
  return found[1];
}

/**
 * Resident heap and stacks. The program's own file is left out, and so are the kernel's sockets.
 * @param {number} pid
 */
export function residentBytes(pid) {
  return parseInt(statusField(pid, 'RssAnon')) * 1024;
}

/**
 * By how many bytes resident memory exceeds what it was before, at its highest while `work` runs.
 * @param {number} pid
 * @param {() => Promise<unknown>} work
 */
export async function peakGrowthDuring(pid, work) {
  writeFileSync(`/proc/${pid}/clear_refs`, '5'); // Forgets the earlier peak.
  const before = peakResidentBytes(pid);
  await work();
  return peakResidentBytes(pid) - before;
}

/**
 * The most that `pid` has ever had resident, its own file included.
 * @param {number} pid
 */
export function peakResidentBytes(pid) {
  return parseInt(statusField(pid, 'VmHWM')) * 1024;
}

/**
 * What the kernel has allocated for the buffers of the sockets that were accepted at `port`, also
 * of those that the server has closed. A cgroup is charged for this.
 * @param {number} port
 */
export async function socketBufferBytes(port) {
  const flags = ['--tcp', '--memory', '--numeric', `sport = :${port}`];
  const { stdout } = await promisify(execFile)('ss', flags, { maxBuffer: Infinity });
  // Received, reserved in advance, and queued for sending.
  const sockets = [...stdout.matchAll(/skmem:\(r(\d+),.*?,f(\d+),w(\d+)/g)];
  return sockets.reduce((sum, [, r, f, w]) => sum + Number(r) + Number(f) + Number(w), 0);
}

/**
 * Makes allocations fail once the heap, the stacks and the like add up to `bytes`.
 * @param {number} pid
 * @param {number} bytes
 */
export function capMemory(pid, bytes) {
  execFileSync('prlimit', [`--pid=${pid}`, `--data=${bytes}`]);
}

/** @param {number} pid */
export function threadCount(pid) {
  return parseInt(statusField(pid, 'Threads'));
}

/**
 * Nanoseconds on a core, user and system, by thread. A kernel without scheduler statistics gives
 * one sum, in steps of 10 ms.
 * @param {number} pid
 * @returns {Map<string, number>}
 */
function cpuTimes(pid) {
  if (!existsSync(`/proc/${pid}/schedstat`)) {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const { 11: user, 12: system } = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return new Map([['all', (Number(user) + Number(system)) * 1e7]]);
  }
  const tasks = `/proc/${pid}/task`;
  return new Map(
    readdirSync(tasks).map((id) => [
      id,
      parseInt(readFileSync(`${tasks}/${id}/schedstat`, 'utf8')),
    ]),
  );
}

/**
 * Returns a function that gives the nanoseconds of CPU that all threads of `pid` have used since.
 * @param {number} pid
 */
function cpuMeter(pid) {
  const before = cpuTimes(pid);
  return () => {
    const after = cpuTimes(pid);
    if ([...before.keys()].some((id) => !after.has(id))) {
      throw new Error('a thread ended during a measurement, and took its time with it');
    }
    return [...after].reduce((sum, [id, time]) => sum + time - (before.get(id) ?? 0), 0);
  };
}

/**
 * The nanoseconds of CPU that `pid` uses while `work` runs.
 * @param {number} pid
 * @param {() => Promise<unknown>} work
 */
export async function cpuDuring(pid, work) {
  const used = cpuMeter(pid);
  await work();
  return used();
}

/**
 * How long `work` takes, and the CPU that each group of processes uses meanwhile, in nanoseconds.
 * @param {number[][]} groups
 * @param {() => Promise<unknown>} work
 */
export async function usageDuring(groups, work) {
  const meters = groups.map((pids) => pids.map(cpuMeter));
  const start = performance.now();
  await work();
  const elapsed = (performance.now() - start) * 1e6;
  return { elapsed, cpu: meters.map((group) => group.reduce((sum, used) => sum + used(), 0)) };
}

/**
 * @typedef {object} Cores
 * @property {string} server
 * @property {string} load
 * @property {string} pair  For a server on two threads. On a machine of two, one is the load's.
 */

/**
 * Pins this process to the last core that it may use, and leaves the first to the server.
 * @returns {Cores}
 */
export function shareOutCores() {
  const allowed = statusField(process.pid, 'Cpus_allowed_list')
    .split(',')
    .flatMap((range) => {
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
