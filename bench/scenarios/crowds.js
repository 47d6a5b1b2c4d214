// How long a crowd or a large call keeps other clients waiting. bench/load/crowd has the loads.
import { GYRE, crowd, history } from './common.js';
import { COUNT, CROWD_CPU, ELAPSED, GROWTH, IN_MS, PEAK, STALL, field } from './figures.js';

const LATENESS = field('lateness_max_ms', "The probe's worst lateness", IN_MS);
const RETRIES = field('retries', 'Retries', COUNT);
const CUT_OFF = field('cut_off', 'Members cut off', COUNT);
const REFUSED = field('refused', 'Publications refused for now', COUNT);

const JOIN_LEAVE = { namespace: { join_leave: true, force_push_join_leave: true } };
const PRESENCE = { namespace: { presence: true, allow_presence_for_subscriber: true } };
const HISTORY = { namespace: history(300) };
const SMALL_HISTORY = { ...HISTORY, config: { 'channel.history_memory_limit': 16 << 20 } };

/**
 * The crowd `name`, at its full size and at a tenth.
 * @param {string} name
 * @param {string} title
 * @param {Parameters<typeof crowd>[1]} [options]
 * @param {import('./figures.js').Figure[]} more
 * @returns {import('./index.js').Group}
 */
const atTwoSizes = (name, title, options, ...more) => ({
  [`crowds/${name}`]: {
    title,
    ...crowd(name, options),
    contenders: [
      { ...GYRE, name: 'Full size' },
      { ...GYRE, name: 'A tenth', load: { scale: 0.1 } },
    ],
    figures: [STALL, CROWD_CPU, PEAK, GROWTH, LATENESS, ...more],
  },
});

/** @type {import('./index.js').Group} */
export const CROWDS = {
  ...atTwoSizes('leave', 'Half of a room of 10,000 with joins and leaves drops', JOIN_LEAVE, CUT_OFF),
  ...atTwoSizes('join', 'A room of 10,000 joins', JOIN_LEAVE, CUT_OFF),
  ...atTwoSizes('handshakes', '5,000 TLS handshakes', { tls: 'rsa' }, RETRIES),
  ...atTwoSizes('presence', '2,000 members ask for presence', PRESENCE),
  ...atTwoSizes('recoveries', '2,000 clients recover 300 KB each', HISTORY),
  ...atTwoSizes('batch', 'A batch of 2,000 publications to a channel of 10,000'),
  ...atTwoSizes('batch-shared', 'That batch to two channels with the same 10,000'),
  ...atTwoSizes('batch-separate', 'That batch to two channels with 9,000 each'),
  ...atTwoSizes('channels', 'A list of 500,000 channels'),
  ...atTwoSizes('channels-unmatched', 'That list, with a pattern that matches none'),
  ...atTwoSizes('revoke', '300 calls of revoke_token at 15,000 connections'),
  ...atTwoSizes('broadcast', 'A broadcast of 100 KB to 10,000 channels with history', HISTORY),
  ...atTwoSizes('keys', '300 broadcasts with idempotency keys to 10,000 channels', SMALL_HISTORY, REFUSED),

  storm: {
    title: '10,000 clients connect through a slow backend, beside a busy channel',
    ...crowd('storm', {
      connectProxy: true,
      load: { 'probe-subscribers': 20, 'probe-rate': 200, 'probe-pipelined': true, settle: 0 },
    }),
    contenders: [
      { ...GYRE, name: 'Storm' },
      { ...GYRE, name: 'Quiet', command: 'crowd none', load: { settle: 2 } },
    ],
    figures: [
      field('delivery_p99_ms', 'Delivery, p99', IN_MS),
      field('delivery_p50_ms', 'Median', IN_MS),
      field('lateness_p99_ms', "The probe's lateness, p99", IN_MS),
      field('admitted', 'Clients that got in', COUNT),
      ELAPSED,
      RETRIES,
      field('backend_most_at_once', 'Calls at the backend at once', COUNT),
    ],
  },
};
