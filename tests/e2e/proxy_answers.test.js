// Which answers of the backend are a yes, and what the log says of the others.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  LEEWAY_S, PROXIED, checkCases, signToken, startProxied, unixTime, verbatim,
} from '../support/js/index.js';

const FILTER = { key: 'role', cmp: 'eq', val: 'viewer' };

/** A server on which nothing but the backend allows anything. */
function start(t, options) {
  return startProxied(t, { connect: {}, subscribe: options, publish: {}, rpc: {} }, {
    client: { expired_sub_close_delay: '1ms', presence_update_interval: '100ms' },
    channel: { max_publication_size: 1000, without_namespace: PROXIED },
  });
}

const COMMANDS = {
  connect: {},
  subscribe: { channel: 'room' },
  publish: { channel: 'room', data: 1 },
  rpc: {},
};

/** How a new client's `command` ends when the backend gives `answer`. */
async function outcomeOf({ backend, server }, command, answer) {
  backend.on(command, answer);
  const client = await server.open();
  if (command !== 'connect') await client.connect({ token: signToken({ sub: 'ann' }) });
  return client.outcome(command, COMMANDS[command]);
}

for (const command of Object.keys(COMMANDS)) {
  test(`${command}: only a result or an empty object is a yes`, async (t) => {
    const stage = await start(t);
    stage.backend.on('login', {});
    const error = { code: 403 };

    await checkCases({
      'a result': [{ result: {} }, 'ok'],
      'a result beside nulls': [{ result: {}, error: null, disconnect: null, Error: null }, 'ok'],
      'a result beside other keys': [{ result: {}, request_id: 'a' }, 'ok'],
      'an empty object': [verbatim(200, ' { }\n'), command === 'connect' ? 3501 : 'ok'],
      'an error': [{ result: null, error }, 403],
      'an error beside a result': [{ result: {}, error }, 403],
      'another protocol': [{ success: false }, 100],
      'a false result': [{ result: false }, 100],
      'a true result': [{ result: true }, 100],
      'a null result': [{ result: null }, 100],
      'only nulls': [{ result: null, error: null, disconnect: null }, 100],
      'a misspelt key': [{ eror: error }, 100],
      'a result in another case': [{ Result: {} }, 100],
      'an error in another case': [{ result: {}, Error: error }, 100],
      'an error without a code': [{ result: {}, error: { message: 'no' } }, 100],
      'an error with code 0': [{ error: { code: 0 } }, 100],
      'an error as text': [{ result: {}, error: 'no' }, 100],
      'an empty body': [verbatim(200, ''), 100],
      'a redirect to a login page': [verbatim(302, '', { Location: '/login' }), 100],
    }, (answer) => outcomeOf(stage, command, answer));

    assert.ok(stage.backend.calls.every(({ event }) => event === command));
  });
}

test('the log shows what came, in brief and without what may be secret', async (t) => {
  const stage = await start(t);
  const wide = Object.fromEntries(Array.from({ length: 999 }, (_, n) => [`key${n}`, n]));

  for (const [answer, shown] of [
    [{ success: false, code: 403, token: 'hush', pin: 86753090, list: [null] },
      /with \{"success":false,"code":403,"token":"\.\.\.","pin":\.\.\.,"list":\[null\]\}: expected an/],
    [{ result: {}, Error: {} }, /"Error":\{\}\}: write result, error and disconnect in lower case/],
    [{ error: {} }, /\{"error":\{\}\}: an error needs a code/],
    [{ 'a\n\u001b': 1 }, /\{"a\?\?":1\}/],
    [wide, /with \{"key0":0,.{150,250},\.\.\.: /],
    [verbatim(200, `${'['.repeat(9000)}${']'.repeat(9000)}`), /with \[{200}\.\.\.: /],
    [verbatim(200, ''), /with an empty body/],
    [verbatim(200, '<p>hush</p>'), /with 11 bytes of HTML/],
    [verbatim(200, 'hush'), /with 4 bytes that are not JSON/],
    [verbatim(303, '', { Location: '/login?session=hush' }), /status 303 and the location "\/login"/],
    [verbatim(302, '', { Location: `http://a:hush@127.0.0.1:${stage.server.port}/in` }), /status 302.*\/in"/],
  ]) {
    assert.equal(await outcomeOf(stage, 'subscribe', answer), 100);
    const { level, reason } = await stage.server.logged((line) => shown.test(line.reason));
    assert.equal(level, 'error');
    assert.match(reason, /^channel\.proxy\.subscribe: it answered with /);
  }

  await stage.server.stop();
  assert.doesNotMatch(stage.server.process.stderr, /hush|86753090/);
});

test('a redirect that is not followed may have a transform', async (t) => {
  const transforms = [{ status_code: 302, to_error: { code: 401, message: 'log in' } }];
  const stage = await start(t, { http: { status_to_code_transforms: transforms } });

  assert.equal(await outcomeOf(stage, 'subscribe', verbatim(302, '', { Location: '/login' })), 401);
});

test('a result with a malformed or misplaced grant is refused', async (t) => {
  const stage = await start(t);
  const malformed = { cmp: 'like' };

  await checkCases({
    subscribe: ['subscribe', { server_tags_filter: malformed }, 103],
    'in another case': ['subscribe', { Server_Tags_Filter: malformed }, 103],
    'in subs': ['connect', { subs: { a: {}, b: { server_tags_filter: malformed } } }, 103],
    'beside channels': ['connect', { channels: ['a'], server_tags_filter: FILTER }, 103],
    allow: ['subscribe', { allow: ['publish'] }, 103],
    caps: ['connect', { caps: [{ channels: ['('], match: 'regex', allow: ['sub'] }] }, 103],
    'null, which is absence': ['subscribe', { server_tags_filter: null, allow: null }, 'ok'],
  }, (command, result) => outcomeOf(stage, command, { result }));

  await stage.server.logged(/channel\.proxy\.subscribe: .*server_tags_filter/);
  await stage.server.logged(/client\.proxy\.connect: .*server_tags_filter/);
  assert.equal(await stage.server.subscriberCount('a'), 0);
});

test('an expire_at in subs is enforced', async (t) => {
  const stage = await start(t);
  const until = (time) => ({ result: { subs: { room: { expire_at: time } } } });
  assert.equal(await outcomeOf(stage, 'connect', until(unixTime(-1))), 110);

  stage.backend.on('connect', () => until(unixTime(LEEWAY_S)));
  const client = await stage.server.open();
  await client.connect();

  assert.equal(await client.closed(), 3006);
});

test('a user or a channel that has lost characters is refused', async (t) => {
  const stage = await start(t);
  await checkCases({
    user: [{ user: 'a\ud800' }, 103],
    channels: [{ user: 'a', channels: ['b\ufffd'] }, 103],
    'a surrogate pair': [{ user: 'a\ud83d\ude00' }, 'ok'],
  }, (result) => outcomeOf(stage, 'connect', { result }));
});

test('an info is at most channel.max_publication_size', async (t) => {
  const stage = await start(t);
  const b64info = (bytes) => btoa('1'.repeat(bytes));

  await checkCases({
    'at the limit': ['connect', { b64info: b64info(1000) }, 'ok'],
    connect: ['connect', { b64info: b64info(1001) }, 106],
    subs: ['connect', { subs: { room: { info: 'x'.repeat(999) } } }, 106],
    subscribe: ['subscribe', { b64info: b64info(1001) }, 106],
  }, (command, result) => outcomeOf(stage, command, { result }));
  for (const method of ['subscribe', 'refresh']) {
    const request = { user: 'bob', channel: 'room', info: 'x'.repeat(999) };
    assert.equal((await stage.server.api(method, request)).error.code, 106);
  }
});
