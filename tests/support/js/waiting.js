import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

/** The bound on every wait. Only a failing test reaches it, even on a sanitized server. */
export const DEADLINE_MS = Number(process.env.GYRE_TEST_DEADLINE_MS ?? 60_000);

/** The seconds that a test gets for its steps before something in the server expires. */
export const LEEWAY_S = 4;

/**
 * Runs `action`, which must take `delayMs` or more. A busy machine only adds time, so tests give a
 * delay a lower bound and never an upper one. It may be 10% short, because timers are coarse.
 */
export async function takesAtLeast(delayMs, action) {
  const start = performance.now();
  const value = await action();
  const elapsed = Math.round(performance.now() - start);
  assert.ok(elapsed >= delayMs * 0.9, `took ${elapsed} ms, and must take ${delayMs}`);
  return value;
}

/** Polls `condition`, which may be asynchronous, and returns its first truthy value. */
export async function until(condition, what = String(condition), deadlineMs = DEADLINE_MS) {
  const deadline = performance.now() + deadlineMs;
  for (let pause = 1; ; pause = Math.min(pause * 2, 50)) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(pause);
  }
}

/**
 * Calls `step(1)`, `step(2)` and so on, one after another. Returns a function that stops this, and
 * resolves to the number of steps or rejects with a step's error.
 */
export function keepRepeating(step) {
  let stopped = false;
  const count = (async () => {
    let n = 0;
    while (!stopped) await step(++n);
    return n;
  })();
  count.catch(() => {}); // It is reported to whoever stops it.
  return () => {
    stopped = true;
    return count;
  };
}

/** As Promise.all(), but it rejects only once all have settled, so nothing is still starting. */
export async function allSettledOrThrow(promises) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

/** `until` without polling, for state whose owner calls notify() after each change. */
export class Changes {
  #waiters = new Set();

  notify() {
    for (const check of [...this.#waiters]) check();
  }

  /** Resolves to the first truthy value of `condition`; rejects with what it throws. */
  until(condition, what) {
    // Made now, so that its stack names the test's line rather than a timer.
    const timeout = new Error(`gave up waiting for ${what}`);
    return new Promise((resolve, reject) => {
      const settle = (how, value) => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        how(value);
      };
      const check = () => {
        try {
          const value = condition();
          if (value) settle(resolve, value);
        } catch (error) {
          settle(reject, error);
        }
      };
      const timer = setTimeout(() => settle(reject, timeout), DEADLINE_MS);
      this.#waiters.add(check);
      check();
    });
  }
}
