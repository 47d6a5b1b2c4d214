// What the log says, in which form, and what it never says.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  API_KEY, Client, GYRE, LEEWAY_S, NO_PINGS, OPEN, Process, SECRET, configFile, defer, range,
  signToken, startServer, tempDir, unixTime, until,
} from '../support/js/index.js';

const HOSTILE = 'a"\\\r\n{"level":"fatal","message":"forged"}\n\x1b[2J{}%s';
const FLAGS = ['--http_server.address=127.0.0.1', '--http_server.port=0'];

const parseLines = (text) => text.split('\n').slice(0, -1).map((line) => JSON.parse(line));

test('away from a terminal, each line is JSON with a level, a time and a message', async (t) => {
  const server = await startServer(t, { log: { level: 'debug' } });
  await server.connect();
  await server.stop();

  assert.equal(server.process.stdout, '');
  for (const { level, time, message } of parseLines(server.process.stderr)) {
    assert.match(level, /^(debug|info|warn)$/);
    assert.ok(Math.abs(Date.parse(time) - Date.now()) < 600_000, time);
    assert.equal(typeof message, 'string');
  }
});

test("users' text stays text", async (t) => {
  const server = await startServer(t, { log: { level: 'trace' } });
  const client = await server.connect({ user: HOSTILE, format: 'protobuf' });

  assert.equal(await client.refusal('subscribe', { channel: HOSTILE }), 102);
  // A subscribe to a channel whose name is the bytes ff c3.
  client.socket.send(Buffer.from('0808632a040a02ffc3', 'hex'));
  await client.reply(99).catch(() => client.closed());
  await server.stop();

  const entries = parseLines(server.process.stderr);
  assert.ok(entries.some((entry) => Object.values(entry).includes(HOSTILE)), server.process.stderr);
  assert.ok(entries.every(({ message }) => message !== 'forged'));
});

test('a refusal is explained, without any token or secret', async (t) => {
  const server = await startServer(t, {
    client: { token: { audience: 'chat' } },
    channel: { without_namespace: OPEN, namespaces: [{ name: 'closed' }] },
  });
  const client = await server.connect({ claims: { aud: 'chat' } });
  const tokens = [];
  const token = (claims, options) => {
    tokens.push(signToken({ sub: 'ann', aud: 'chat', ...claims }, options));
    return tokens.at(-1);
  };
  const connect = async (...args) =>
    (await server.open()).outcome('connect', { token: token(...args) });
  const subscribe = (channel, claims) =>
    client.outcome('subscribe', { channel, token: claims && token(claims) });

  for (const [attempt, explanation] of [
    [() => connect({}, { secret: 'another' }), /signature.*hmac_secret_key/],
    [() => connect({ aud: 'mail' }), /aud.*mail.*client\.token\.audience/],
    [() => connect({ exp: 1 }), /\bexp\b/],
    [() => subscribe('closed:a'), /allow_subscribe_for_client/],
    [() => subscribe('$a'), /private.*token/],
    [() => subscribe('nowhere:a'), /channel\.namespaces/],
    [() => subscribe('$a', { channel: '$a', nbf: 2 ** 32 }), /\bnbf\b/],
    [() => client.outcome('publish', { channel: 'closed:a', data: 1 }), /allow_publish_for_client/],
    [() => client.outcome('history', { channel: 'a' }), /history_size/],
    [() => subscribe('$a', { channel: '$b' }), /another channel/],
  ]) {
    assert.notEqual(await attempt(), 'ok');
    await server.logged(explanation);
  }

  await server.stop();
  for (const secret of [SECRET, ...tokens.map((text) => text.split('.')[2])]) {
    assert.ok(!server.process.stderr.includes(secret), `the log has ${secret}`);
  }
});

test('a close or an unsubscribe by the server has a line that names its cause', async (t) => {
  const server = await startServer(t, {
    client: { expired_close_delay: '1ms', expired_sub_close_delay: '1ms', presence_update_interval: '50ms' },
  });
  const pinging = await startServer(t, { client: { ping_interval: '50ms', pong_timeout: '20ms' } });
  const exp = unixTime(LEEWAY_S);
  const client = await server.connect();
  for (const [channel, claims] of [['$old', { exp }], ['$stolen', { jti: 'stolen' }]]) {
    await client.subscribe(channel, { token: signToken({ sub: 'ann', channel, ...claims }) });
  }

  await server.result('revoke_token', { uid: 'stolen' });
  await server.connect({ claims: { exp } });
  await (await server.connect({ user: 'bob' })).sync();
  await server.result('subscribe', { user: 'bob', channel: 'given', expire_at: unixTime(LEEWAY_S) });
  await (await server.open()).outcome('connect', {});
  await pinging.connect({ answerPings: false });

  for (const [from, message, code, cause] of [
    [server, 'subscription ended', 2000, /revoke_token/],
    [server, 'subscription ended', 2501, /client\.expired_sub_close_delay/],
    [server, 'client disconnected', 3005, /client\.expired_close_delay/],
    [server, 'client disconnected', 3006, /"given".*client\.expired_sub_close_delay/],
    [server, 'client disconnected', 3501, /no token/],
    [pinging, 'client disconnected', 3012, /client\.pong_timeout/],
  ]) {
    const entry = await from.logged((line) => line.message === message && line.code === code);
    assert.match(entry.reason, cause);
  }
});

test('a flood of one refusal is throttled, and hides no other', async (t) => {
  const server = await startServer(t, { client: { ...NO_PINGS, token: { audience: 'chat' } } });
  const client = await server.connect({ claims: { aud: 'chat' } });
  // The reason quotes each audience, so no two of these lines are the same.
  const flood = (id) => ({ id, subscribe: { channel: 'a', token: signToken({ aud: `"${'x'.repeat(id % 50)}"${id}` }) } });

  for (const id of range(10, 1009)) client.send(flood(id));
  await client.refusal('subscribe', { channel: '$private' });

  await server.logged(/the channel is private/);
  assert.match((await server.logged(/are left out/)).cause, /client\.token\.audience/);
  const lines = server.log.filter(({ reason }) => /audience/.test(reason));
  assert.ok(lines.length >= 100 && lines.length < 1000, `${lines.length} lines`);
});

test('not even the most talkative level shows a key or a token', async (t) => {
  const server = await startServer(t, { log: { level: 'trace' } });
  const token = signToken({ sub: 'ann' });
  const client = await server.open();
  await client.connect({ token });
  client.socket.send(`{"id":2,"refresh":{"token":"${token}"`);
  await client.closed();
  for (const key of [API_KEY, `${API_KEY}-mistyped`]) {
    await server.request('POST', `/api/info?api_key=${key}`, { body: '{}' });
    await server.request('POST', '/api/info', { headers: { 'X-API-Key': key }, body: '{' });
  }

  await server.stop();

  for (const secret of [SECRET, API_KEY, token.split('.')[2]]) {
    assert.ok(!server.process.stderr.includes(secret), `the log has ${secret}`);
  }
});

test('a log that nobody reads holds up no client', async (t) => {
  const server = await startServer(t, { log: { level: 'debug' }, client: NO_PINGS });
  const client = await server.connect({ user: 'x'.repeat(200) });
  defer(t, server.process.stallStderr());

  for (let round = 0; round < 20; round++) {
    client.send(...range(1, 1000).map((id) => ({ id, subscribe: { channel: 'closed' } })));
    assert.equal((await client.reply(1000)).error.code, 103);
  }
});

test('log.file is appended to, and log.level is the least that it takes', async (t) => {
  for (const [level, listeningLines] of [['info', 1], ['error', 0]]) {
    const cwd = tempDir(t, { 'config.json': '{}', 'gyre.log': '{"message":"earlier"}\n' });
    const flags = ['--log.file=gyre.log', `--log.level=${level}`, '--pid_file=gyre.pid'];
    const gyre = new Process([GYRE, ...FLAGS, ...flags], { cwd });
    defer(t, () => gyre.signal('SIGKILL'));
    await until(() => existsSync(path.join(cwd, 'gyre.pid')), 'the pid file');

    gyre.signal('SIGTERM');

    assert.deepEqual([await gyre.exited(), gyre.stdout, gyre.stderr], [0, '', '']);
    const messages = parseLines(readFileSync(path.join(cwd, 'gyre.log'), 'utf8')).map(
      (e) => e.message,
    );
    assert.equal(messages[0], 'earlier');
    assert.equal(messages.filter((message) => message === 'listening').length, listeningLines);
  }
});

test("on a terminal the log is text, and users' text cannot drive the terminal", async (t) => {
  const config = { client: { token: { hmac_secret_key: SECRET } }, pid_file: 'gyre.pid' };
  const cwd = tempDir(t, configFile(config));
  // `script` provides the terminal, and `setpriv` keeps the server from outliving it.
  const command = `exec setpriv --pdeathsig KILL "$SERVER" ${FLAGS.join(' ')}`;
  const script = ['script', '--quiet', '--return', '--command', command, '/dev/null'];
  const terminal = new Process(script, { cwd, env: { SERVER: GYRE, SHELL: '/bin/sh' } });
  defer(t, () => terminal.signal('SIGKILL'));
  // eslint-disable-next-line no-control-regex
  const screen = () => terminal.stdout.replaceAll(/\x1b\[[\d;]*m/g, '');
  const [line, port] = await terminal.until(
    () => screen().match(/^.*listening.*port=(\d+).*\r/m),
    'the port',
  );

  const client = await Client.open(`ws://127.0.0.1:${port}/connection/websocket`);
  await client.connect({ token: signToken({ sub: HOSTILE }) });
  await client.refusal('subscribe', { channel: 'closed' });
  process.kill(Number(readFileSync(path.join(cwd, 'gyre.pid'), 'utf8')), 'SIGTERM');

  assert.equal(await terminal.exited(), 0, terminal.stdout);
  assert.doesNotMatch(line, /[{}]/);
  assert.match(screen(), /forged.*allow_subscribe_for_client|allow_subscribe_for_client.*forged/);
  assert.ok(!screen().includes('\x1b'), screen());
});
