// Runs the configurations and the code of docs/maps.md.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import YAML from 'yaml';
import { API_KEY, Process, snippet, startServer, until } from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

const startWith = (t, heading) => startServer(t, YAML.parse(snippet(`maps.md#${heading}`, 'yaml')));

/** Runs a section's code with a new `client` and the variables of `scope`. Returns those in `names`. */
async function runPage(server, heading, scope = {}, names = []) {
  const { sdk } = await SdkClient.connect(server, { user: 'ann' });
  const variables = { client: sdk, ...scope };
  const code = `${snippet(`maps.md#${heading}`, 'js')} return { client, ${names} };`;
  return new Function(...Object.keys(variables), code)(...Object.values(variables));
}

const becomes = (read, expected) =>
  until(async () => isDeepStrictEqual(await read(), expected), `${read} to be ${JSON.stringify(expected)}`);

test('a page keeps a copy of what the backend writes', async (t) => {
  const server = await startWith(t, 'A first map');
  const curl = snippet('maps.md#A first map', 'sh', { ':8000/': `:${server.port}/` });
  const { stdout } = await new Process(['sh', '-c', curl], { env: { KEY: API_KEY } }).finished();
  assert.equal(JSON.parse(stdout).result.offset, 1);
  let shown;

  await runPage(server, 'A first map', { show: (scores) => (shown = Object.fromEntries(scores)) });

  await becomes(() => shown, { ann: { points: 3 } });
  await server.result('map_publish', { channel: 'scores:final', key: 'bob', data: { points: 1 } });
  await server.result('map_remove', { channel: 'scores:final', key: 'ann' });
  await becomes(() => shown, { bob: { points: 1 } });
});

test('a client writes and removes its own key', async (t) => {
  const server = await startWith(t, 'From clients');
  const input = {};
  await runPage(server, 'From clients', { input });
  const type = (value) => Object.assign(input, { value }).oninput();
  const entries = async () => (await server.result('map_read_state', { channel: 'typing:lobby', limit: -1 })).entries;

  await type('Hel');
  const { connections } = await server.result('connections', { user: 'ann' });
  assert.deepEqual((await entries()).map(({ key, data }) => [key, data]), [[Object.keys(connections)[0], { length: 3 }]]);

  await type('');
  assert.equal(await entries(), undefined);
});

test('the presence maps list a room’s connections and users', async (t) => {
  const server = await startWith(t, 'Who is online');
  const { clients, users } = await runPage(server, 'Who is online', {}, ['clients', 'users']);
  const seen = [];
  for (const sub of [clients, users]) {
    sub.on('update', ({ key, info, removed }) => seen.push([sub.channel, key, info?.user, removed].join()));
    sub.subscribe();
    await sub.ready();
  }

  const bob = await server.connect({ user: 'bob', channels: ['room:1'] });
  bob.destroy();

  const { client } = bob.connection;
  await becomes(() => [...seen].sort(), [`clients:room:1,${client},,true`, `clients:room:1,${client},bob,`, 'users:room:1,bob,,']);
});
