// Shared polls in conversations.
import { POLL, POLL_SECRET, pollNamespace, proxy, trackRequest } from '../../../support/js/index.js';

/**
 * Options in which the namespace `poll` has the `shared_poll` of `poll`, and by default no cycle.
 * `namespace` has its other options, and the rest are the server's.
 */
export const sharedPoll = ({ poll, namespace, ...rest } = {}) => (url) => ({
  'shared_poll.hmac_secret_key': POLL_SECRET,
  'channel.proxy.shared_poll_refresh': proxy(`${url}/poll`),
  'channel.without_namespace.allow_subscribe_for_client': true,
  'channel.namespaces': [pollNamespace('poll', { refresh_interval: '1h', ...poll }, namespace)],
  ...rest,
});

/** A connected peer that is subscribed to POLL. */
export async function pollSubscriber(s, name, request) {
  const peer = await s.connect(name);
  await peer.subscribe(POLL, { type: 4, ...request });
  return peer;
}

/** One step, in which `peer` tracks `keys` and then gets so many pushes. */
export function trackAndWait(s, peer, keys, pushes = 0) {
  return s.step([peer.name, 'tracks', keys], async () => {
    const expected = peer.pushes.length + pushes;
    await peer.result('sub_refresh', trackRequest(keys, { user: peer.user }));
    await s.until(() => peer.pushes.length >= expected);
  });
}
