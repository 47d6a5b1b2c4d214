// Every way in which Gyre is known to differ from Centrifugo on purpose: the subject, as
// docs/from-centrifugo.md names it, a conversation that shows it, and how that turns out on each.
import { setTimeout as sleep } from 'node:timers/promises';
import { codecs } from '../../support/js/codecs.js';
import { API_KEY, Opcode, Process, frame, handshake, tempDir } from '../../support/js/index.js';
import { CLUSTER_DIFFERENCES } from './cluster_differences.js';
import { HTTP_DIFFERENCES } from './http_differences.js';
import { OPERATIONS_DIFFERENCES } from './operations_differences.js';
import { PROXY_DIFFERENCES } from './proxy_differences.js';
import { OPEN, RECOVERY, STANDARD, namespaces, signToken, unixTime } from './support/index.js';
import { jwkOf, rsaKey, serveKeySets, signWith } from './support/keys.js';
import { codeOf, configFile, outcomeOf } from './support/outcomes.js';
import { CONFINED } from './support/servers.js';

const KEYED = { 'X-API-Key': API_KEY };

const token = (claims) => signToken({ sub: 'ann', ...claims });

const payloads = (peer) => peer.pushes.filter(({ pub }) => pub).map(({ pub }) => `${pub.data}`);

const FOSSIL = { ...OPEN, ...RECOVERY, allowed_delta_types: ['fossil'], delta_publish: true };
const DELTAS = namespaces({ doc: { ...FOSSIL, allow_tags_filter: true } });
const revision = (n) => `${'the quick brown fox jumps over the lazy dog '.repeat(3)}${n}`;
const lastApplies = (peer) => Buffer.isBuffer(peer.pushes.at(-1).pub.data);

async function deltaSubscriber(s, request) {
  const ann = await s.connect('ann');
  await ann.subscribe('doc:a', { delta: 'fossil', ...request });
  return ann;
}

const [key, weakKey] = [rsaKey(), rsaKey(1024)];
const keyServer = await serveKeySets({
  '/no-use': [jwkOf(key, { kid: 'a', use: undefined })],
  '/broken': [{ kty: 'RSA', use: 'sig', kid: 'b', n: '!', e: '!' }, jwkOf(key, { kid: 'a' })],
  '/slash/': [jwkOf(key, { kid: 'a' })],
  '/weak': [jwkOf(weakKey, { kid: 'a' })],
  '/unfit': [jwkOf(key, { kid: 'a', key_ops: ['encrypt'] })],
  '/counted': [jwkOf(key, { kid: 'a' })],
});
const jwks = (path, checks = { issuer: 'us' }) => ({
  'client.token': { jwks_public_endpoint: keyServer.url + path, ...checks },
});
const tryToken = async (s, token) => codeOf(await s.attempt({ token }));
const tryKey = async (s, kid = 'a') =>
  codeOf(await s.attempt({ token: signWith(key, { alg: 'RS256', kid }) }));

/** `play` gets a Stage, unless `bare`: then `{ t, program }`, and it starts what it needs. */
export const DIFFERENCES = [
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
      const body = JSON.stringify({ user: 'ann', channel: 'a', label_filter: { key: 'a', cmp: 'ex' } });
      return codeOf(JSON.parse((await s.request('POST', '/api/subscribe', { headers: KEYED, body })).body));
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
      const request = { headers: KEYED, body: '{"channel":"log:a","limit":1}' };
      const { status, body } = await s.request('POST', '/api/history', request);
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
      const jose = await s.rawSocket();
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
      const socket = await s.rawSocket();
      await socket.upgrade();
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
      const answer = await s.request('POST', '/api/publish', { headers: KEYED, body });
      return codeOf(JSON.parse(answer.body));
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
  {
    subject: 'Deltas after a recovery that missed nothing',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s, {
        recover: true,
        ...(await s.publish('doc:a', revision(1))),
      });
      await s.publish('doc:a', revision(2));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas after a `skip_history` publication',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      await s.publish('doc:a', revision(1));
      await s.publish('doc:a', 'aside', { skip_history: true });
      await s.publish('doc:a', revision(2));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas that end inside a UTF-8 character, in JSON',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      for (const letter of 'éè') await s.publish('doc:a', revision(letter));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas together with a tag filter',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s, { tf: { key: 'k', cmp: 'ex' } });
      await s.publish('doc:a', 'without the tag');
      return { delta: 'delta' in ann.channels.get('doc:a'), delivered: ann.pushes.length };
    },
    centrifugo: { delta: true, delivered: 1 },
    gyre: { delta: false, delivered: 0 },
  },
  {
    subject: '`epoch` and `version` in the publications of a delta subscription',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      const start = ann.bytes.length;
      await s.publish('doc:a', revision(1), { version: 1 });
      return ['"epoch"', '"version"'].filter((field) => ann.bytes.includes(field, start));
    },
    centrifugo: [],
    gyre: ['"epoch"', '"version"'],
  },
  {
    subject: 'Claim names in another letter case',
    play: (s) => tryToken(s, token({ exp: 1, Exp: unixTime(1000) })),
    centrifugo: 0,
    gyre: 109,
  },
  {
    subject: 'A token that RFC 7515 or 7519 rules out',
    config: { 'client.token.rsa_public_key': key.publicKey },
    play: async (s) => [
      await tryToken(s, signWith(key, { alg: 'RS256', crit: ['x'], x: 1 })),
      await tryToken(s, token({ exp: `${unixTime(1000)}` })),
      await tryToken(s, token({ exp: null })),
    ],
    centrifugo: [0, 0, 0],
    gyre: [3500, 3500, 3500],
  },
  {
    subject: 'A user or a channel with U+FFFD or a lone surrogate, in a token',
    play: (s) => tryToken(s, token({ sub: 'a\ud800' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: '`expire_at` in the `subs` of a token',
    play: (s) => tryToken(s, token({ subs: { a: { expire_at: 1 } } })),
    centrifugo: 0,
    gyre: 109,
  },
  {
    subject: 'A token with `aud`, where no audience or issuer is set',
    play: (s) => tryToken(s, token({ aud: 'mail' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A token with a restriction that is not enforced, such as `server_tags_filter`',
    play: (s) => tryToken(s, token({ subs: { a: { server_tags_filter: { key: 'k', cmp: 'ex' } } } })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A `user_id_claim` that is neither a string nor a number',
    config: { 'client.token.user_id_claim': 'uid' },
    play: (s) => tryToken(s, token({ uid: false })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'PS256, PS384 and PS512',
    config: { 'client.token.rsa_public_key': key.publicKey },
    play: (s) => tryToken(s, signWith(key, { alg: 'PS256' })),
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'An RSA key below 2048 bits',
    config: jwks('/weak'),
    play: (s) => tryToken(s, signWith(weakKey, { alg: 'RS256', kid: 'a' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS endpoint with no audience or issuer',
    bare: true,
    play: (context) => outcomeOf(context, {
      files: configFile({ client: { token: { jwks_public_endpoint: `${keyServer.url}/counted` } } }),
    }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: '`issuer_regex` and `audience_regex` with a JWKS endpoint',
    config: jwks('/counted', { issuer_regex: 'us' }),
    play: (s) => tryToken(s, signWith(key, { alg: 'RS256', kid: 'a' }, { iss: 'us-2' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS URL that ends in `/`',
    config: jwks('/slash/'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'A JWKS endpoint that fails',
    config: jwks('/failing'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 100,
  },
  {
    subject: 'A JWKS key without `use`',
    config: jwks('/no-use'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'A JWKS key whose `key_ops` lack `verify`',
    config: jwks('/unfit'),
    play: tryKey,
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS key that cannot be parsed',
    config: jwks('/broken'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'Tokens with an unknown `kid`',
    config: jwks('/counted'),
    async play(s) {
      const before = keyServer.fetches.length;
      const codes = [await tryKey(s, 'unknown'), await tryKey(s, 'also unknown')];
      return { codes, fetches: keyServer.fetches.length - before };
    },
    centrifugo: { codes: [3500, 3500], fetches: 2 },
    gyre: { codes: [3500, 100], fetches: 1 },
  },
  ...HTTP_DIFFERENCES,
  {
    subject: 'Extra HTTP headers',
    config: { 'uni_sse.enabled': true },
    async play(s) {
      const headersOf = async (options) => {
        const socket = await s.rawSocket();
        socket.write(handshake(options));
        return (await socket.readResponse()).headers;
      };
      const plain = (path) => headersOf({ path, headers: { Connection: null, Upgrade: null } });
      const stream = await plain('/connection/uni_sse');
      return {
        upgrade: (await headersOf()).server,
        wrongMethod: (await plain('/api')).allow,
        notFound: (await plain('/none'))['x-content-type-options'],
        stream: [stream.connection, stream['x-content-type-options']],
      };
    },
    centrifugo: {
      upgrade: undefined,
      wrongMethod: undefined,
      notFound: 'nosniff',
      stream: ['keep-alive', undefined],
    },
    gyre: {
      upgrade: 'gyre',
      wrongMethod: 'POST',
      notFound: undefined,
      stream: ['close', 'nosniff'],
    },
  },
  {
    subject: 'The body of a 413',
    config: { sse: { enabled: true, max_request_body_size: 1 } },
    play: async (s) => (await s.request('POST', '/connection/sse', { body: '{}' })).body,
    centrifugo: '',
    gyre: 'Payload Too Large\n',
  },
  {
    subject: 'An API request above `http_api.max_request_body_size`',
    config: { 'http_api.max_request_body_size': 2000 },
    async play(s) {
      const body = '{}'.padEnd(2001);
      return (await s.request('POST', '/api/channels', { headers: KEYED, body })).status;
    },
    centrifugo: 200,
    gyre: 413,
  },
  {
    subject: 'An emulation request whose JSON `data` is not a string',
    over: 'sse',
    config: STANDARD,
    async play(s) {
      const { node, session } = (await s.connect('ann')).connection;
      const body = JSON.stringify({ node, session, data: { id: 9, subscribe: { channel: 'a' } } });
      return (await s.request('POST', '/emulation', { body })).status;
    },
    centrifugo: 204,
    gyre: 400,
  },
  {
    subject: 'A broken percent escape in `cf_connect`',
    config: { 'uni_sse.enabled': true },
    play: async (s) => (await s.request('GET', '/connection/uni_sse?cf_connect=%zz')).status,
    centrifugo: 200,
    gyre: 400,
  },
  {
    subject: 'A compression offer with `server_max_window_bits`',
    config: { 'websocket.compression': true },
    async play(s) {
      const answerTo = async (bits) => {
        const offer = `permessage-deflate; server_max_window_bits=${bits}`;
        const socket = await s.rawSocket();
        const { headers } = await socket.upgrade({
          headers: { 'Sec-WebSocket-Extensions': offer },
        });
        return headers['sec-websocket-extensions']?.split('; ').at(-1);
      };
      return [await answerTo(15), await answerTo(10)];
    },
    centrifugo: ['client_no_context_takeover', 'client_no_context_takeover'],
    gyre: ['server_max_window_bits=15', undefined],
  },
  {
    subject: 'More clients than the descriptors or the memory allow',
    config: { 'node.memory_limit': 32 << 20, 'client.stale_close_delay': '1m' },
    async play(s) {
      let status = 101;
      for (let n = 0; n < 900 && status === 101; n++) {
        const raw = await s.rawSocket();
        raw.write(handshake());
        ({ status } = await raw.readResponse());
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
        statuses.add((await s.request('POST', `/api/${method}`, { headers: KEYED, body })).status);
      }
      const byNumber = JSON.stringify({ method: 14, params: { user: 'ann' } });
      const legacy = await s.request('POST', '/api', { headers: KEYED, body: byNumber });
      return { statuses: [...statuses], legacy: codeOf(JSON.parse(legacy.body)) };
    },
    centrifugo: { statuses: [404], legacy: 104 },
    gyre: { statuses: [200], legacy: 0 },
  },
  ...PROXY_DIFFERENCES,
  ...CLUSTER_DIFFERENCES,
  ...OPERATIONS_DIFFERENCES,
  {
    subject: '`GYRE_*` variables',
    bare: true,
    play: (side) => outcomeOf(side, { env: { GYRE_CLIENT_CHANNEL_LIMIT: 'many' } }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'No `--config`, and no `config.json`',
    bare: true,
    play: (side) => outcomeOf(side, { files: { 'config.yaml': 'client: {channel_limit: many}' } }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: '`--config` names a missing file',
    bare: true,
    play: (side) => outcomeOf(side, { args: ['--config=missing.json'] }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'An unknown flag',
    bare: true,
    play: (side) => outcomeOf(side, { args: ['--no-such-flag'] }),
    centrifugo: 0,
    gyre: 2,
  },
  {
    subject: 'Any other option as a flag',
    bare: true,
    play: (side) => outcomeOf(side, { args: ['--client.channel_limit=5'] }),
    centrifugo: 0,
    gyre: 'listens',
  },
  {
    subject: 'A value that is wholly `${NAME}`',
    bare: true,
    play: (side) => outcomeOf(side, { files: configFile({ http_api: { key: '${UNSET}' } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A placeholder, such as `<your-secret>`, as a secret',
    bare: true,
    play: (side) => outcomeOf(side, { files: configFile({ http_api: { key: '<your-secret>' } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'Certificates, a Redis address or another section without its `enabled` or `type`',
    bare: true,
    play: (side) =>
      outcomeOf(side, { files: configFile({ engine: { redis: { address: '127.0.0.1:1' } } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject:
      'A setting that would [not give its protection](configuration.md#errors-and-warnings), ' +
      'such as `tls.enabled` for an `http://` proxy',
    bare: true,
    play(side) {
      const http = { tls: { enabled: true } };
      const connect = { enabled: true, endpoint: 'http://127.0.0.1:1', http };
      return outcomeOf(side, { files: configFile({ client: { proxy: { connect } } }) });
    },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'Secrets from the environment, in `defaultenv` and `defaultconfig`',
    bare: true,
    async play({ t, program }) {
      const env = { ...CONFINED, CENTRIFUGO_HTTP_API_KEY: 'sesame' };
      const command = new Process([program, 'defaultenv'], { cwd: tempDir(t), env });
      await command.exited();
      return command.stdout.includes('sesame');
    },
    centrifugo: true,
    gyre: false,
  },
  {
    subject: 'A missing feature, switched on',
    bare: true,
    play: (side) => outcomeOf(side, { files: configFile({ swagger: { enabled: true } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A feature of Centrifugo PRO that Gyre lacks, switched on',
    bare: true,
    play: (side) => outcomeOf(side, { files: configFile({ channel: { patterns: true } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A key or variable of v5 or older',
    bare: true,
    play: async (side) => [
      await outcomeOf(side, { files: configFile({ token_audience: 'app' }) }),
      await outcomeOf(side, { env: { CENTRIFUGO_TOKEN_AUDIENCE: 'app' } }),
    ],
    centrifugo: ['listens', 'listens'],
    gyre: [1, 1],
  },
  {
    subject: 'An unknown key that could leave a protection off, such as `client.token.audiance`',
    bare: true,
    play: (side) =>
      outcomeOf(side, { files: configFile({ client: { token: { audiance: 'app' } } }) }),
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: '`checkconfig`',
    bare: true,
    play({ t, program }) {
      const cwd = tempDir(t, configFile({ client: { ping_interval: '1s', pong_timeout: '2s' } }));
      return new Process([program, 'checkconfig'], { cwd, env: CONFINED }).exited();
    },
    centrifugo: 0,
    gyre: 1,
  },
];
