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

/** Stops an HTTP server now, whatever its clients are doing. */
export function closeServer(server) {
  server.close();
  server.closeAllConnections();
}
