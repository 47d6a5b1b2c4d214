import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  SECRET, configFile, put, readProjectFile, runGyre, signToken, startServer, tempDir,
} from '../support/js/index.js';

const REFERENCE = { client: { token: { hmac_secret_key: '${JWT_SECRET}' } } };

/** Whether the server admits a token that is signed with `secret`. */
async function admits(server, secret) {
  const client = await server.open();
  const token = signToken({ sub: 'ann' }, { secret });
  return client.connect({ token }).then(() => true, () => false);
}

test('a reference stands for its variable, which a reload reads from .env again', async (t) => {
  const server = await startServer(t, REFERENCE, { files: { '.env': `JWT_SECRET='${SECRET}'` } });
  assert.equal(await admits(server, SECRET), true);
  assert.equal(await admits(server, '${JWT_SECRET}'), false);

  async function reloadWith(text, outcome) {
    put(server, '.env', text);
    server.process.signal('SIGHUP');
    await server.logged(outcome);
  }
  await reloadWith('', /configuration not reloaded/);
  await server.logged(/hmac_secret_key: refers to JWT_SECRET, which is not set/);
  assert.equal(await admits(server, SECRET), true);

  await reloadWith(`JWT_SECRET='new ${SECRET}'`, /configuration reloaded/);
  assert.equal(await admits(server, `new ${SECRET}`), true);
  assert.equal(await admits(server, SECRET), false);
});

test('neither the server nor gentoken runs with a placeholder as the secret', async (t) => {
  const cwd = tempDir(t, configFile(REFERENCE));
  for (const [env, message] of [
    [{}, /refers to JWT_SECRET, which is not set/],
    [{ JWT_SECRET: '' }, /refers to JWT_SECRET, which is empty/],
    [{ JWT_SECRET: '<your-secret>' }, /holds a placeholder/],
  ]) {
    for (const args of [['-a', '127.0.0.1', '-p', '0'], ['gentoken']]) {
      const { status, stderr } = await runGyre(args, { cwd, env });
      assert.match(stderr, message);
      assert.equal(status, 1);
    }
  }
});

test('the log and checkconfig warn of what lets strangers in', async (t) => {
  const server = await startServer(t, {
    client: {
      insecure: true,
      insecure_skip_token_signature_verify: true,
      allowed_origins: ['*'],
      token: { hmac_secret_key: 'sesame' },
    },
    http_api: { insecure: true },
  });
  const { status, stderr } = await runGyre(['checkconfig'], { cwd: server.directory });
  assert.equal(status, 0);
  for (const warning of [
    /client.insecure: lets anyone connect/,
    /signature_verify: lets anyone forge/,
    /http_api.insecure: gives the whole server API/,
    /allowed_origins: .* lets the pages of any site connect/,
    /hmac_secret_key: holds a secret of fewer than 32 bytes/,
  ]) {
    assert.equal((await server.logged(warning)).level, 'warn');
    assert.match(stderr, warning);
  }
  assert.doesNotMatch(stderr + server.process.stderr, /sesame/);
});

test('a switch that is explicitly off does not stop a reload', async (t) => {
  const server = await startServer(t, {
    http_server: { tls: { enabled: false, cert_pem: 'a.crt', key_pem: 'a.key' } },
    engine: { type: 'memory', redis: { address: '127.0.0.1:1' } },
  });
  server.process.signal('SIGHUP');
  await server.logged(/configuration reloaded/);
});

test('secrets from the environment are printed only with --show-secrets', async (t) => {
  const base = { ...REFERENCE, admin: { password: 'from-the-base' } };
  const cwd = tempDir(t, { 'base.json': JSON.stringify(base), '.env': 'JWT_SECRET=sesame-1' });
  const env = {
    CENTRIFUGO_HTTP_API_KEY: 'sesame-2',
    GYRE_ENGINE_TYPE: 'redis',
    GYRE_ENGINE_REDIS_ADDRESS: 'redis://:sesame-3@localhost',
    GYRE_PROXIES: JSON.stringify([
      { name: 'aa', endpoint: 'http://localhost/a', http: { static_headers: { a: 'sesame-4' } } },
    ]),
  };
  for (const command of [['defaultenv'], ['defaultconfig', '-d']]) {
    const run = (...args) => runGyre([...command, '-b', 'base.json', ...args], { cwd, env });
    const { status, stdout, stderr } = await run();
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stdout + stderr, /sesame/);
    for (const kept of ['${JWT_SECRET}', 'from-the-base', 'http://localhost/a']) {
      assert.ok(stdout.includes(kept), kept);
    }
    assert.match(stderr, /^(note: .*--show-secrets.*\n){4}$/);
    assert.equal((await run('--show-secrets')).stdout.match(/sesame-\d/g).length, 4);
  }
});

test('a created file is private, and holds a reference in place of its secret', async (t) => {
  const cwd = tempDir(t);
  const env = { API_KEY: 'sesame', GYRE_ADMIN_PASSWORD: 'sesame' };
  for (const command of ['genconfig', 'defaultconfig']) {
    const file = path.join(cwd, `${command}.json`);
    const args = [command, '-c', file, '--http_api.key=${API_KEY}'];
    assert.equal((await runGyre(args, { cwd, env })).status, 0);
    const text = readFileSync(file, 'utf8');
    assert.equal(JSON.parse(text).http_api.key, '${API_KEY}');
    assert.doesNotMatch(text, /sesame/);
    assert.equal(statSync(file).mode & 0o077, 0);
  }
});

test('Git and Docker ignore the files that hold secrets by default', () => {
  for (const [name, anywhere] of [['.gitignore', ''], ['.dockerignore', '**/']]) {
    const lines = readProjectFile(name).split('\n');
    for (const file of ['config.json', 'config.yaml', 'config.yml', 'config.toml', '.env']) {
      assert.ok(lines.includes(anywhere + file), `${name} lacks ${file}`);
    }
  }
});
