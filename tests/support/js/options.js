// Options that many tests share.
import { tempDir } from './files.js';
import { DEADLINE_MS, LEEWAY_S } from './waiting.js';

export const MIB = 1 << 20;

/** For a Redis object, where no call may time out for lack of CPU. */
export const PATIENT = { io_timeout: `${DEADLINE_MS}ms`, connect_timeout: `${DEADLINE_MS}ms` };

/** For the `client` section, where a pong would wait too long behind thousands of commands. */
export const NO_PINGS = { ping_interval: '1h' };

/** For the `client` section, where pings must come but no pong may be late for lack of CPU. */
export const LENIENT_PINGS = {
  ping_interval: `${LEEWAY_S}s`, pong_timeout: `${LEEWAY_S * 1000 - 100}ms`,
};

/** An `engine` section for SQLite, with a new file that lasts until test `t` ends. */
export const sqliteEngine = (t) =>
  ({ type: 'sqlite', sqlite: { path: `${tempDir(t)}/history.db` } });

export const OPEN = { allow_subscribe_for_client: true, allow_publish_for_client: true };
export const HISTORY = { history_size: 100, history_ttl: '1h' };
export const RECOVERY = { ...HISTORY, force_recovery: true };
export const DELTAS = { allowed_delta_types: ['fossil'], delta_publish: true };
export const READABLE = {
  ...HISTORY, presence: true, allow_history_for_client: true, allow_presence_for_client: true,
};
export const PROXIED = { subscribe_proxy_enabled: true, publish_proxy_enabled: true };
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
