// /metrics after the same traffic: the same families, types, labels and buckets, and where a count
// does not depend on timing or on a server's inner workings, the same count.
import {
  Metrics, ONE_WAY, OPEN, RECOVERY, ROOM, TWO_WAY, conversation, namespaces, proxies, proxy, reply,
  signToken, unixTime, until,
} from './support/index.js';

/** Of the Go runtime and its client library, of features that Gyre lacks, and Gyre's own. */
const ONE_SIDED = /^(go|promhttp|gyre|centrifugo_(map_broker|shared_poll))_/;

/** The versions differ, and so do the buffers that the two servers have. */
const APART = /_node_build|_buffered_messages/;

/** Counts of which only the presence is compared. */
const UNCOUNTED = [
  /^process_|_sum\b|_bucket\b|quantile=|_size\b/,
  /_node_num_/, // Centrifugo's are up to 10 s old.
  /ping|pong/,
  /type=control/,
  /channels|survey|path=\/metrics/, // These are polled.
  /broadcast_duration/, // Gyre counts a publication on each loop that has subscribers.
  /action=(broker_unsubscribe|remove_subscription)/, // Centrifugo's are delayed, or include misses.
];

const configured = (engine) => (url) => ({
  'engine.type': engine,
  'client.ping_interval': '2s',
  'client.pong_timeout': '1900ms',
  prometheus: {
    enabled: true,
    instrument_http_handlers: true,
    recovered_publications_histogram: true,
  },
  ...proxies(url, ['connect', 'subscribe', 'rpc']),
  proxies: [proxy(`${url}/one`, { name: 'one' })],
  ...namespaces({
    feed: { ...OPEN, ...RECOVERY, allow_tags_filter: true },
    cache: { ...OPEN, ...RECOVERY, force_recovery_mode: 'cache' },
    room: { ...OPEN, ...ROOM },
    ask: { subscribe_proxy_enabled: true, publish_proxy_enabled: true, publish_proxy_name: 'one' },
    shut: {},
  }),
});

async function useStreams(s, bob) {
  const channel = 'feed:a';
  const { epoch } = await s.publish(channel, 1, { idempotency_key: 'k', version: 2 });
  await s.publish(channel, 1, { idempotency_key: 'k' });
  await s.publish(channel, 1, { version: 1 });
  await s.publish(channel, 2);
  for (const wish of [{ epoch, tf: { key: 'a', cmp: 'ex' } }, { epoch: 'other' }, { epoch }]) {
    await bob.subscribe(channel, { recover: true, offset: 1, ...wish });
    await s.publish(channel, 2);
    await bob.call('unsubscribe', { channel });
  }
  await bob.subscribe('cache:a', { recover: true });
}

async function useCommands(s, ann) {
  for (const method of ['presence', 'presence_stats'])
    await ann.call(method, { channel: 'room:a' });
  await ann.call('history', { channel: 'feed:a' });
  for (const channel of ['shut:a', 'ask:a']) await ann.call('subscribe', { channel });
  for (const channel of ['room:a', 'ask:a']) await ann.call('publish', { channel, data: 1 });
  for (const answer of [{ result: {} }, { error: { code: 1000 } }, reply(500)]) {
    s.backend.answer = answer;
    await ann.call('rpc', { method: 'm', data: 1 });
  }
  s.backend.answer = { result: { user: 'visitor' } };
  for (const token of ['', 'forged', signToken({ sub: 'ann', exp: 1 })]) await s.attempt({ token });
}

async function useApi(s) {
  await s.api('broadcast', { channels: ['room:a', 'nowhere:a'], data: 1 });
  await s.api('history', { channel: 'nowhere:a' });
  await s.api('history_remove', { channel: 'feed:b' });
  await s.api('channels');
  await s.api('presence', '{');
  await s.api('batch', { commands: [{ presence_stats: { channel: 'room:a' } }, {}] });
  await s.api('subscribe', { user: 'ann', channel: 'ordered' });
  await s.api('refresh', { user: 'ann', expire_at: unixTime() + 950 });
  await s.api('unsubscribe', { user: 'ann', channel: 'ordered' });
  for (const path of ['/nowhere', '/api/info', '/connection/websocket'])
    await s.request('GET', path);
}

/** Notes each family's type and series, with their counts if those are to be compared. */
async function noteFamilies(s, { types, samples }, wanted) {
  const described = ({ name, labels, value }) => {
    const line = [
      name,
      ...Object.entries(labels)
        .map((pair) => pair.join('='))
        .sort(),
    ].join(' ');
    return UNCOUNTED.some((pattern) => pattern.test(line)) ? line : `${line}: ${value}`;
  };
  const familyOf = ({ name }) => (name in types ? name : name.replace(/_(bucket|sum|count)$/, ''));
  for (const family of Object.keys(types).filter(wanted).sort()) {
    const series = samples.filter((sample) => familyOf(sample) === family).map(described);
    await s.note(family, [`${family} ${types[family]}`, ...series.sort()]);
  }
}

const scrape = async (s) => new Metrics((await s.request('GET', '/metrics')).body);

for (const engine of ['memory', 'redis']) {
  const shows = [/client_recover counter/, /code=4100: 1"/, /le=0.00025/, /quantile=0.999/];
  const options = { config: configured(engine), over: ['json'], shows };

  conversation(`metrics, on ${engine}`, options, async (s) => {
    await scrape(s); // A scrape is counted only in the next.
    const ann = await s.connect('ann', { channels: ['feed:a', 'room:a'] });
    const request = { name: 'js', version: '1' };
    const bob = await s.connect('bob', { request, channels: ['room:a'] });
    await useStreams(s, bob);
    await useCommands(s, ann);
    await useApi(s);
    const hasLeft = () => bob.ended && ann.pushes.some((push) => push.leave);
    await s.api('disconnect', { user: 'bob', disconnect: { code: 4100, reason: 'x' } }, hasLeft);

    // Centrifugo is late with these two.
    const metrics = await until(async () => {
      const now = await scrape(s);
      const left = now.sum('centrifugo_node_action_count', { action: 'broker_unsubscribe' });
      return left && now.sum('centrifugo_client_ping_pong_duration_seconds_count') && now;
    });
    await noteFamilies(s, metrics, (family) => !ONE_SIDED.test(family) && !APART.test(family));
  });
}

conversation(
  'metrics of a transport',
  {
    config: { 'prometheus.enabled': true, 'client.ping_interval': '1h' },
    over: [...TWO_WAY, ...ONE_WAY],
    shows: [/frame_type=push_publication transport=\w+: 1"/],
  },
  async (s) => {
    const ann = await s.connect('ann', { claims: { channels: ['news'] } });
    await s.publish('news', 1);
    await s.api('disconnect', { user: 'ann' }, () => ann.ended);
    const metrics = await until(async () => {
      const now = await scrape(s);
      // Centrifugo counts the disconnect after the connection has gone.
      const isCounted = now.sum('centrifugo_client_num_server_disconnects') > 0;
      return isCounted && now.sum('centrifugo_client_connections_inflight') === 0 && now;
    });
    await noteFamilies(s, metrics, (family) => /_transport_|_client_(num|conn)/.test(family));
  },
);
