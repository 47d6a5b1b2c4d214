// Channel options that most conversations build on.

/** Every named user may do everything. */
export const OPEN = {
  allow_subscribe_for_client: true,
  allow_publish_for_client: true,
  allow_history_for_client: true,
  allow_presence_for_client: true,
};

export const HISTORY = { history_size: 5, history_ttl: '1h' };
export const RECOVERY = { ...HISTORY, force_recovery: true };
export const ROOM = { presence: true, join_leave: true, force_push_join_leave: true };
export const FOSSIL = {
  ...OPEN, ...RECOVERY, allowed_delta_types: ['fossil'], delta_publish: true,
};

/** The options for namespaces given by name. Channels outside them are OPEN. */
export function namespaces(byName) {
  return {
    'channel.without_namespace': OPEN,
    'channel.namespaces': Object.entries(byName).map(([name, options]) => ({ name, ...options })),
  };
}

export const STANDARD = namespaces({
  log: { ...OPEN, ...HISTORY },
  feed: { ...OPEN, ...RECOVERY },
  room: { ...OPEN, ...ROOM },
  shut: {},
});
