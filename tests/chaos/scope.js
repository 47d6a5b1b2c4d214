// @ts-check

/** Stands in for a test, whose end stops what the end-to-end tests' support has started. */
export class Scope {
  /** @type {(() => unknown)[]} */
  #hooks = [];

  /** @param {() => unknown} hook */
  after(hook) {
    this.#hooks.push(hook);
  }

  async end() {
    for (const hook of this.#hooks.splice(0)) await hook();
  }
}
