// Differences in commands, publications and payloads.
import { codecs } from '../../../support/js/codecs.js';
import {
  OPEN, Opcode, RECOVERY, STANDARD, codeOf, frame, handshake, namespaces, range, token, unixTime,
} from '../support/index.js';

const payloads = (peer) => peer.pushes.filter(({ pub }) => pub).map(({ pub }) => `${pub.data}`);

export const PROTOCOL_DIFFERENCES = [
  {
    subject: 'The `version` in a connect result',
    play: async (s) => (await s.connect('ann')).connection.version.endsWith(' OSS'),
    centrifugo: true,
    gyre: false,
  },
  {
    subject: "`metrics` and `process` in the API's `info`",
    async play(s) {
      const [node] = (await s.api('info')).result.nodes;
      return ['gyre_queued_bytes' in (node.metrics.items ?? {}), 'process' in node];
    },
    centrifugo: [false, false],
    gyre: [true, true],
  },
  {
    subject: 'History since offset 2^64 - 1',
    config: STANDARD,
    async play(s) {
      await s.publish('log:a', 1);
      const request = `{"channel":"log:a","limit":1,"since":{"offset":${2n ** 64n - 1n}}}`;
      return (await s.api('history', request)).result.publications.length;
    },
    centrifugo: 1,
    gyre: 0,
  },
  {
    subject: '`sub_refresh` with an expired token',
    async play(s) {
      const ann = await s.connect('ann');
      await ann.subscribe('a', { token: token({ channel: 'a', exp: unixTime(1000) }) });
      await ann.call('sub_refresh', { channel: 'a', token: token({ channel: 'a', exp: 1 }) });
      return ann.ended?.code ?? 0;
    },
    centrifugo: 0,
    gyre: 3006,
  },
  {
    subject: 'A channel that a one-way client asks for and may not have',
    over: 'uni_sse',
    async play(s) {
      const ann = await s.connect('ann', { request: { subs: { $a: {} } } });
      await s.api('disconnect', { user: 'ann' });
      await ann.closed();
      return ann.pushes.flatMap(({ unsubscribe }) => unsubscribe?.code ?? []);
    },
    centrifugo: [],
    gyre: [2000],
  },
  {
    subject: "A subscription token in a one-way client's `subs`",
    over: 'uni_sse',
    async play(s) {
      const request = { subs: { $a: { token: token({ channel: '$a' }) } } };
      return Object.keys((await s.connect('ann', { request })).connection.subs ?? {});
    },
    centrifugo: [],
    gyre: ['$a'],
  },
  {
    subject: 'The `subs` and the personal channel of a user from `user_id_http_header`',
    config: {
      ...STANDARD,
      'client.user_id_http_header': 'X-User',
      'client.subscribe_to_user_personal_channel.enabled': true,
    },
    async play(s) {
      const bob = s.open('bob', { headers: { 'X-User': 'bob' } });
      return Object.keys((await bob.connect({ subs: { a: {} } })).subs ?? {});
    },
    centrifugo: [],
    gyre: ['#bob', 'a'],
  },
  {
    subject: '`refresh` with a token that has no expiry',
    config: { 'client.expired_close_delay': '1s' },
    async play(s) {
      const ann = await s.connect('ann', { claims: { expire_at: unixTime(4) } });
      await ann.result('refresh', { token: token() });
      await (await s.connect('clock', { claims: { expire_at: unixTime(7) } })).closed();
      return ann.ended?.code ?? 'stays';
    },
    centrifugo: 3005,
    gyre: 'stays',
  },
  {
    subject: 'API `refresh` without `expire_at`',
    config: {
      'client.expired_close_delay': '1s',
      'client.ping_interval': '1s',
      'client.pong_timeout': '-1s',
    },
    async play(s) {
      const ann = await s.connect('ann', { claims: { expire_at: unixTime(4) } });
      await s.api('refresh', { user: 'ann' });
      await (await s.connect('clock', { claims: { expire_at: unixTime(7) } })).closed();
      const before = ann.pings;
      const clock = await s.connect('clock');
      await s.until(() => clock.pings >= 3);
      return ann.pings > before ? 'pings go on' : 'pings stop';
    },
    centrifugo: 'pings stop',
    gyre: 'pings go on',
  },
  {
    subject: 'API `subscribe` with `recover_since`',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann');
      const position = await s.publish('feed:a', 'seen');
      await s.publish('feed:a', 'missed');
      await s.api('subscribe', { user: 'ann', channel: 'feed:a', recover_since: position });
      return { offset: ann.channels.get('feed:a').offset, payloads: payloads(ann) };
    },
    centrifugo: { offset: 1, payloads: [] },
    gyre: { offset: 1, payloads: ['missed'] },
  },
  {
    subject: 'API `subscribe` with `label_filter`',
    config: STANDARD,
    async play(s) {
      const request = { user: 'ann', channel: 'a', label_filter: { key: 'a', cmp: 'ex' } };
      return codeOf(await s.server.api('subscribe', request));
    },
    centrifugo: 0,
    gyre: 108,
  },
  {
    subject: 'A publication above `client.queue_max_size`',
    config: { ...STANDARD, 'client.queue_max_size': 2000 },
    async play(s) {
      const ann = await s.connect('ann', { channels: ['a'] });
      await s.publish('a', 'x'.repeat(2500));
      await s.publish('a', 'next');
      await s.until(() => ann.ended || payloads(ann).length === 2);
      return ann.ended ? 'closed' : 'delivered';
    },
    centrifugo: 'closed',
    gyre: 'delivered',
  },
  {
    subject: 'A publication above 4 MiB',
    config: STANDARD,
    play: async (s) => codeOf(await s.api('publish', { channel: 'a', data: 'x'.repeat(4 << 20) })),
    centrifugo: 0,
    gyre: 106,
  },
  {
    subject: 'API `history` of more than 32 MiB',
    config: namespaces({ feed: { ...RECOVERY, history_size: 9 } }),
    async play(s) {
      const publication = { channel: 'feed:a', data: 'x'.repeat(4_000_000) };
      for (let count = 0; count < 9; count++) await s.api('publish', publication);
      return codeOf(await s.api('history', { channel: 'feed:a', limit: -1 }));
    },
    centrifugo: 0,
    gyre: 106,
  },
  {
    subject: 'API `unsubscribe` of a connection that is not subscribed',
    async play(s) {
      const ann = await s.connect('ann');
      await s.api('unsubscribe', { user: 'ann', channel: 'a' });
      return ann.pushes.map(({ unsubscribe }) => unsubscribe.code);
    },
    centrifugo: [2000],
    gyre: [],
  },
  {
    subject: 'An unknown subscribe `type`',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann');
      return codeOf(await ann.call('subscribe', { channel: 'a', type: 5 })) || ann.ended.code;
    },
    centrifugo: 3004,
    gyre: 107,
  },
  {
    subject: 'A `null` node in a filter',
    config: namespaces({ live: { ...OPEN, allow_tags_filter: true } }),
    async play(s) {
      const client = await s.server.connect();
      const tf = { op: 'and', nodes: [{ key: 'a', cmp: 'ex' }, null] };
      const code = await client.outcome('subscribe', { channel: 'live:a', tf });
      if (code === 107) return code;
      s.server.expectedStatus = await s.server.process.exited();
      return 'crashes';
    },
    centrifugo: 'crashes',
    gyre: 107,
  },
  {
    subject: 'A recovery of more than 300 publications',
    config: namespaces({ feed: { ...OPEN, ...RECOVERY, history_size: 400 } }),
    async play(s) {
      const position = await s.publish('feed:a', 0);
      await s.server.publishAll('feed:a', range(1, 301));
      return (await s.server.recover('feed:a', position)).recovered ?? false;
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'A subscribe refused with error 112',
    config: namespaces({ feed: { ...OPEN, ...RECOVERY, presence: true } }),
    async play(s) {
      const ann = await s.connect('ann');
      const channel = 'feed:a';
      const reply = await ann.call('subscribe', { channel, recover: true, offset: 9, flag: 2 });
      const { result } = await s.api('presence_stats', { channel });
      return { code: codeOf(reply), present: result.num_clients };
    },
    centrifugo: { code: 112, present: 1 },
    gyre: { code: 112, present: 0 },
  },
  {
    subject: 'A publish without a `version`, between two with one',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann', { channels: ['log:a'] });
      for (const version of [5, 0, 4]) await s.publish('log:a', version, { version });
      return payloads(ann);
    },
    centrifugo: ['5', '0', '4'],
    gyre: ['5', '0'],
  },
  {
    subject: 'More idempotency keys than half of `channel.history_memory_limit` holds',
    config: { ...STANDARD, 'channel.history_memory_limit': 65536 },
    async play(s) {
      const channels = Array.from({ length: 600 }, (_, n) => `c${n}`);
      const { result } = await s.api('broadcast', { channels, data: 1, idempotency_key: 'k' });
      return result.responses.at(-1).error?.code ?? 0;
    },
    centrifugo: 0,
    gyre: 100,
  },
  {
    subject: 'A payload that is not exactly one JSON value',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann', { channels: ['a'] });
      const b64data = btoa('1,"offset":9');
      await s.api('publish', { channel: 'a', b64data }, () => ann.ended || ann.pushes.length);
      return ann.ended?.code ?? ann.pushes[0].pub;
    },
    centrifugo: { data: 1, offset: 9 },
    gyre: 3506,
  },
  {
    subject: 'A client publishes what is not JSON, with no `publication_data_format`',
    over: 'protobuf',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann');
      return codeOf(await ann.call('publish', { channel: 'log:a', data: Buffer.from('hello') }));
    },
    centrifugo: 0,
    gyre: 107,
  },
  {
    subject: 'A JSON client hears of a client whose info is not JSON',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann', { channels: ['log:a'] });
      const eve = await s.connect('eve', { over: 'protobuf', claims: { b64info: btoa('text') } });
      await s.step('eve publishes', async () => {
        await eve.call('publish', { channel: 'log:a', data: 1 });
        await s.until(() => ann.ended || ann.pushes.length);
      });
      return ann.ended?.code ?? Object.keys(ann.pushes[0].pub.info).sort();
    },
    centrifugo: 3506,
    gyre: ['client', 'user'],
  },
  {
    subject: 'The API reads a payload or an info that is not JSON',
    config: STANDARD,
    async play(s) {
      await s.api('publish', { channel: 'log:a', b64data: btoa('text') });
      const { status, body } = await s.server.post('/api/history', { channel: 'log:a', limit: 1 });
      return status === 200 ? JSON.parse(body).result.publications[0].b64data : status;
    },
    centrifugo: 500,
    gyre: btoa('text'),
  },
  {
    subject: 'A user id that is not UTF-8, sent to a Protobuf client',
    over: 'protobuf',
    config: { ...STANDARD, 'client.user_id_http_header': 'X-User' },
    async play(s) {
      const ann = await s.connect('ann', { channels: ['log:a'] });
      const jose = await s.server.rawSocket();
      jose.write(Buffer.from(handshake({ headers: { 'X-User': 'Jos\xe9' } }), 'latin1'));
      await jose.readResponse();
      jose.write(frame(Opcode.text, '{"id":1,"connect":{}}\n{"id":2,"publish":{"channel":"log:a","data":1}}'));
      await s.until(() => ann.pushes.length);
      return ann.bytes.includes('Jos\ufffd') ? 'valid' : 'invalid';
    },
    centrifugo: 'invalid',
    gyre: 'valid',
  },
  {
    subject: 'A text frame that is not UTF-8',
    async play(s) {
      const socket = await s.server.rawWebSocket();
      const command = JSON.stringify({ id: 1, connect: { token: token(), name: '\xff' } });
      socket.write(frame(Opcode.text, Buffer.from(command, 'latin1')));
      const { opcode, payload } = await socket.readFrame();
      return opcode === Opcode.close ? payload.readUInt16BE() : 'accepted';
    },
    centrifugo: 'accepted',
    gyre: 1007,
  },
  {
    subject: 'A JSON payload that is not UTF-8, given to the API',
    config: STANDARD,
    async play(s) {
      const body = Buffer.from('{"channel":"a","data":"\xff"}', 'latin1');
      return codeOf(await s.server.api('publish', body));
    },
    centrifugo: 0,
    gyre: 107,
  },
  {
    subject: 'A stray length after the last Protobuf command',
    over: 'protobuf',
    async play(s) {
      const ann = await s.connect('ann');
      await ann.send(Buffer.concat([codecs.protobuf.encode([{ id: 2, rpc: {} }]), Buffer.of(5)]));
      return ann.ended?.code ?? 'ignored';
    },
    centrifugo: 'ignored',
    gyre: 3501,
  },
  {
    subject: 'A carriage return in a payload sent over SSE',
    over: 'sse',
    config: STANDARD,
    async play(s) {
      const ann = await s.connect('ann', { channels: ['a'] });
      await s.api('publish', '{"channel":"a","data":[1,\r\n2]}');
      return /\[1,\r?2\]/.exec(ann.bytes)[0];
    },
    centrifugo: '[1,\r2]',
    gyre: '[1,2]',
  },
];
