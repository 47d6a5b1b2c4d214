// Options that many tests share.

/** For the `client` section, where a pong would wait too long behind thousands of commands. */
export const NO_PINGS = { ping_interval: '1h' };

export const OPEN = { allow_subscribe_for_client: true, allow_publish_for_client: true };
export const HISTORY = { history_size: 100, history_ttl: '1h' };
export const RECOVERY = { ...HISTORY, force_recovery: true };
export const JOIN_LEAVE = { join_leave: true, force_push_join_leave: true };

/**
 * A `channel` section in which every user may subscribe and publish. `options` are for channels
 * outside any namespace, and `namespaces` has each one's options under its name.
 */
export function openChannels(options = {}, namespaces = {}) {
  return {
    without_namespace: { ...OPEN, ...options },
    namespaces: Object.entries(namespaces).map(([name, own]) => ({ name, ...OPEN, ...own })),
  };
}
