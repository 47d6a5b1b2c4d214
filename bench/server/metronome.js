// Beats on a fixed schedule, to a fraction of a millisecond. Node's timers are up to a whole one
// late, which is more than a delivery takes and would hide any change in it.
import { once } from 'node:events';
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads';

/** Microseconds, on a clock that all threads share. */
export const now = () => Number(process.hrtime.bigint()) / 1000;

/**
 * Calls `onBeat` with the time at which each beat was due, for as long as `work` runs.
 * @param {number} perSecond
 * @param {(due: number) => void} onBeat
 * @param {() => Promise<unknown>} work
 */
export async function beatDuring(perSecond, onBeat, work) {
  const worker = new Worker(new URL(import.meta.url), { workerData: perSecond });
  await once(worker, 'message');
  worker.on('message', onBeat);
  await work();
  await worker.off('message', onBeat).terminate();
}

if (!isMainThread) {
  const neverSet = new Int32Array(new SharedArrayBuffer(4));
  for (let due = now(); ; due += 1e6 / workerData) {
    while (now() < due) Atomics.wait(neverSet, 0, 0, (due - now()) / 1000);
    parentPort?.postMessage(due);
  }
}
