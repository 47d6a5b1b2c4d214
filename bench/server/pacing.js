// Ways to spread work over time, and to wait for it.
import { setTimeout as sleep } from 'node:timers/promises';

const DEADLINE_MS = 60_000;
const POLL_MS = 2;

/**
 * @param {() => boolean | Promise<boolean>} condition
 * @param {() => string} describe  What was being waited for.
 */
export async function until(condition, describe) {
  const deadline = performance.now() + DEADLINE_MS;
  while (!(await condition())) {
    if (performance.now() > deadline) {
      throw new Error(`waited ${DEADLINE_MS / 1000} s in vain for ${describe()}`);
    }
    await sleep(POLL_MS);
  }
}

/**
 * Calls `step` for each index below `count` on a fixed schedule, however the server is doing.
 * @param {number} count
 * @param {number} perSecond
 * @param {(index: number) => void} step
 */
export async function pace(count, perSecond, step) {
  const start = performance.now();
  for (let index = 0; index < count; ++index) {
    const early = start + (index * 1000) / perSecond - performance.now();
    if (early > 0) await sleep(early);
    step(index);
  }
}

/**
 * Runs `step` for each index below `count`, with at most `width` of them under way.
 * @param {number} count
 * @param {number} width
 * @param {(index: number) => Promise<unknown>} step
 */
export async function inParallel(count, width, step) {
  let next = 0;
  let done = 0;
  const worker = async () => {
    for (; next < count; ++done) await step(next++);
  };
  const workers = Promise.all(Array.from({ length: Math.min(width, count) }, worker));

  let doneBefore = 0;
  const watchdog = setInterval(() => {
    if (done === doneBefore)
      throw new Error(`the server stopped answering after ${done} of ${count}`);
    doneBefore = done;
  }, DEADLINE_MS);
  await workers.finally(() => clearInterval(watchdog));
}

/** Lets what a server does after a load pass: its queues shrink one second after their last use. */
export function settle() {
  return sleep(1500);
}
