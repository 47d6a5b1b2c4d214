// A line for each trial, with the time that is left.

/** Until this much of the plan is done, the plan counts for more than the pace so far. */
const TRUSTED_SECONDS = 60;

export class Progress {
  #planned;
  #done = 0;
  #start = performance.now();

  /** @param {number[]} planned  The seconds that each trial is expected to take, in order. */
  constructor(planned) {
    this.#planned = planned;
    console.error(`${planned.length} trials, which should take ${this.#timeLeft()}`);
  }

  /** @param {string} outcome  Of the trial that has just ended. */
  advance(outcome) {
    const total = String(this.#planned.length);
    const done = String(++this.#done).padStart(total.length);
    console.error(`[${done}/${total}, ${this.#timeLeft()} left] ${outcome}`);
  }

  #timeLeft() {
    const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
    const elapsed = (performance.now() - this.#start) / 1000;
    const pace =
      (TRUSTED_SECONDS + elapsed) / (TRUSTED_SECONDS + sum(this.#planned.slice(0, this.#done)));
    const left = pace * sum(this.#planned.slice(this.#done));
    return left < 90 ? `${Math.round(left)} s` : `${Math.round(left / 60)} min`;
  }
}
