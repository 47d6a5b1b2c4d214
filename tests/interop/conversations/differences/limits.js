// Differences in limits and bans.
import { setTimeout as sleep } from 'node:timers/promises';
import { STANDARD, codeOf, handshake } from '../support/index.js';

export const LIMIT_DIFFERENCES = [
  {
    subject: 'More clients than the descriptors or the memory allow',
    config: { 'node.memory_limit': 32 << 20, 'client.stale_close_delay': '1m' },
    async play(s) {
      let status = 101;
      for (let n = 0; n < 900 && status === 101; n++) {
        ({ status } = await s.server.rawRequest(handshake()));
      }
      return status;
    },
    centrifugo: 101,
    gyre: 503,
  },
  {
    subject: '`client.connection_rate_limit`',
    config: { 'client.connection_rate_limit': 20, 'init.enabled': true },
    async play(s) {
      // A burst of twenty, then twenty more: a second's worth, or twenty seconds'.
      const start = performance.now();
      for (let admitted = 0; admitted < 40;) {
        if (performance.now() - start > 8000) return 'slower';
        if ((await s.request('GET', '/connection/init')).status === 200) admitted += 1;
        else await sleep(20);
      }
      return 'as configured';
    },
    centrifugo: 'slower',
    gyre: 'as configured',
  },
  {
    subject: '`client.rate_limit`',
    config: {
      ...STANDARD,
      'client.rate_limit.client_command': {
        enabled: true,
        publish: { enabled: true, buckets: [{ interval: '1h', rate: 1 }] },
      },
    },
    async play(s) {
      const ann = await s.connect('ann');
      const publish = async () => codeOf(await ann.call('publish', { channel: 'a', data: 1 }));
      return [await publish(), await publish()];
    },
    centrifugo: [0, 0],
    gyre: [0, 111],
  },
  {
    subject: 'API `connections`, and the methods that block users and revoke tokens',
    async play(s) {
      const body = JSON.stringify({ user: 'ann', uid: 'a' });
      const statuses = new Set();
      for (const method of [
        ...['connections', 'block_user', 'unblock_user'],
        ...['revoke_token', 'invalidate_user_tokens'],
      ]) {
        statuses.add((await s.server.post(`/api/${method}`, body)).status);
      }
      const byNumber = JSON.stringify({ method: 14, params: { user: 'ann' } });
      const legacy = await s.server.post('/api', byNumber);
      return { statuses: [...statuses], legacy: codeOf(JSON.parse(legacy.body)) };
    },
    centrifugo: { statuses: [404], legacy: 104 },
    gyre: { statuses: [200], legacy: 0 },
  },
];
