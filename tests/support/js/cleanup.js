const stacks = new WeakMap();

/**
 * Runs `action` when test `t` ends, latest first. Unlike with t.after(), an action that fails
 * the test does not keep the others from running.
 */
export function defer(t, action) {
  if (!stacks.has(t)) {
    stacks.set(t, []);
    t.after(async () => {
      const errors = [];
      for (const deferred of stacks.get(t).reverse()) {
        try {
          await deferred();
        } catch (error) {
          // The runner shows only a test's first failure, and this one may be the cause of it.
          console.error(error.message);
          errors.push(error);
        }
      }
      if (errors.length > 0) throw errors[0];
    });
  }
  stacks.get(t).push(action);
}

/** Takes the place of a test's `t` in a program that does not use the test runner. */
export class Scope {
  #hooks = [];

  /**
   * Runs `action`, and then stops all that it has started in the scope.
   * @param {(scope: Scope) => Promise<boolean>} action
   */
  static run(action) {
    const scope = new Scope();
    return action(scope).finally(() => scope.end());
  }

  after(hook) {
    this.#hooks.push(hook);
  }

  async end() {
    for (const hook of this.#hooks.splice(0)) await hook();
  }
}
