// gyre openapi: the description is valid, and a client that is built from it agrees with the server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import SwaggerParser from '@apidevtools/swagger-parser';
import Ajv from 'ajv';
import { OpenAPIClientAxios } from 'openapi-client-axios';
import { startReceiver, startReporting } from '../support/js/events.js';
import {
  API_KEY, POLL, POLL_SECRET, PUBLISHING, READABLE, RECOVERY, inProject, openChannels, pollNamespace,
  readProjectFile, runGyre, startBackend, token, unixTime, until,
} from '../support/js/index.js';

const { stdout: printed, stderr } = await runGyre(['openapi']);
assert.equal(stderr, '');
// This throws unless it is valid OpenAPI, and replaces each reference by its target.
const description = await SwaggerParser.validate(JSON.parse(printed), { resolve: { external: false } });
const operations = Object.fromEntries(Object.values(description.paths).map(({ post }) => [post.operationId, post]));
const requestSchemaOf = (method) => operations[method].requestBody.content['application/json'].schema;

const membersOf = ({ properties = {}, items, additionalProperties }) =>
  [...Object.values(properties), items, additionalProperties].filter(Boolean);
const schemasIn = (schema) => [schema, ...membersOf(schema).flatMap(schemasIn)];

// The description allows unknown properties, so that clients survive an upgrade. The tests do not.
const objects = Object.values(description.components.schemas).flatMap(schemasIn).filter((s) => s.properties);
for (const schema of objects) schema.additionalProperties = false;
const ajv = new Ajv({ nullable: true, format: false });
const assertFits = (schema, value, what) =>
  assert.ok(ajv.validate(schema, value), `${what}: ${JSON.stringify(ajv.errors)} in ${JSON.stringify(value)}`);

/** Calls `found(schema, name)` for each property of `value`, at any depth. */
function forEachProperty(schema, value, found) {
  if (membersOf(schema).length === 0) return;
  for (const [name, member] of Object.entries(value)) {
    if (schema.properties) found(schema, name);
    forEachProperty(schema.properties?.[name] ?? schema.items ?? schema.additionalProperties, member, found);
  }
}

/** A server, and `call(method, body, options)`, which checks each response against the description. */
async function start(t, http_api = {}) {
  const server = await startReporting(t, await startReceiver(t), {}, {
    channel: {
      ...openChannels({ ...RECOVERY, ...READABLE }),
      namespaces: [{ name: 'map', subscription_type: 'map', map: { mode: 'persistent' } }, pollNamespace('poll', PUBLISHING)],
      proxy: { shared_poll_refresh: (await startBackend(t)).proxy('poll') },
    },
    shared_poll: { hmac_secret_key: POLL_SECRET },
    http_api,
  });
  const client = await new OpenAPIClientAxios({
    definition: JSON.parse(printed),
    withServer: { url: server.url + new URL(description.servers[0].url).pathname },
    axiosConfigDefaults: {
      headers: { [description.components.securitySchemes.ApiKey.name]: API_KEY },
      httpAgent: server.agent, proxy: false, validateStatus: null,
    },
  }).init();

  const unseen = new Map(objects.map((schema) => [schema, new Set(Object.keys(schema.properties))]));
  const call = async (method, body, { parameters = null, ...options } = {}) => {
    const { status, headers, data } = await client[method](parameters, body, options);
    const response = operations[method].responses[status];
    assert.ok(response, `${method} has no status ${status}`);
    if (response.content) {
      const { schema } = response.content[headers['content-type'].split(';')[0]];
      if (options.responseType !== 'stream') assertFits(schema, data, method);
      forEachProperty(schema, data, (owner, name) => unseen.get(owner)?.delete(name));
    }
    return { status, data };
  };
  return { server, call, unseen };
}

test('every method answers as described, and every property of a result is seen', async (t) => {
  const { server, call, unseen } = await start(t);
  const succeeded = new Set();
  const run = async (method, body = {}) => {
    assertFits(requestSchemaOf(method), body, method);
    const { data } = await call(method, body);
    const { replies } = (await call('batch', { commands: [{ [method]: body }], parallel: true })).data;
    assert.ok(data.result && replies[0][method], `${method}: ${JSON.stringify([data, replies])}`);
    succeeded.add(method);
    return data.result;
  };

  const ids = { jti: 'id', iat: unixTime() };
  const ann = await server.open();
  await ann.connect({ name: 'app', version: '1', token: token({ ...ids, info: [1], meta: { plan: 'gold' } }) });
  await ann.subscribe('room', { token: token({ ...ids, channel: 'room', info: null }) });
  await ann.publish('room', { from: 'ann' });
  const bytes = btoa('\xff');
  const bob = await server.connect({ user: 'bob', format: 'protobuf', claims: { b64info: bytes } });
  await run('subscribe', { user: 'bob', channel: 'room', b64info: bytes, override: { presence: { value: true } } });
  await bob.subscribe('other');

  const position = await run('publish', { channel: 'room', data: null, tags: { kind: 'note' } });
  await run('broadcast', { channels: ['bytes', 'unknown:a'], b64data: bytes });
  for (const channel of ['room', 'bytes']) await run('history', { channel, limit: -1 });
  await run('history', { channel: 'room', since: position, limit: 1, reverse: true });
  for (const limit of [0, 1]) await run('presence', { channel: 'room', limit });
  await run('presence_stats', { channel: 'room' });
  await run('channels', { pattern: '*' });
  await run('connections', { user: 'ann' });
  await until(async () => (await run('info')).nodes[0].uptime);
  for (const method of ['online_users', 'occupied_channels']) {
    await until(async () => (await run(method, { limit: 1 })).next_cursor);
  }
  const map = { channel: 'map:a' };
  await run('map_publish', { ...map, key: 'a', data: 1, tags: { kind: 'note' } });
  await run('map_publish', { ...map, key: 'b', b64data: bytes });
  for (const limit of [1, -1]) await run('map_read_state', { ...map, limit });
  await run('map_stats', map);
  for (const key of ['a', 'absent']) await run('map_remove', { ...map, key });
  await run('map_read_stream', { ...map, limit: -1 });
  await run('map_clear', map);
  await run('shared_poll_publish', { channel: POLL, key: 'a', version: 1, epoch: 'e', data: 1 });
  await run('history_remove', { channel: 'room' });
  await run('refresh', { user: 'ann', expire_at: unixTime(3600) });
  await run('unsubscribe', { user: 'ann', channel: 'room' });
  await run('disconnect', { user: 'bob', disconnect: { code: 4000, reason: 'bye' }, whitelist: [] });
  for (const method of ['block_user', 'unblock_user', 'invalidate_user_tokens']) await run(method, { user: 'cy' });
  await run('revoke_token', { uid: 'lost' });
  assert.equal((await call('rpc', { method: 'a' })).data.error.code, 104);
  assert.equal((await call('batch', { commands: [{}] })).data.replies[0].error.code, 104);
  const trace = await call('trace', { user: 'ann' }, { responseType: 'stream' });
  assert.match(String(await once(trace.data, 'data')), /^\{.*\}\n/);
  trace.data.destroy();

  assert.deepEqual(Object.keys(operations).filter((method) => !succeeded.has(method)), ['batch', 'trace', 'rpc']);
  const missing = Object.entries(description.components.schemas)
    .filter(([name]) => !/Request$|Response$|^Command$/.test(name))
    .flatMap(([name, schema]) => [...unseen.get(schema)].map((property) => `${name}.${property}`));
  // The first three need a name or a meta that is not UTF-8.
  assert.deepEqual(missing, ['ConnectionState.b64meta', 'OnlineUser.b64user', 'OccupiedChannel.b64channel', 'Reply.rpc']);
});

test('the server reads every field with the described type', async (t) => {
  const { call } = await start(t);
  const right = { string: '', integer: 0, boolean: false, array: [], object: {} };
  /** Pairs of a value for `schema` and whether it fits, one for each way to get a type wrong. */
  const samples = ({ type, properties = {}, items, additionalProperties, minimum }) => [
    ...(type ? [[right[type], true], [type === 'string' ? 1 : 'text', false]] : [[[{ any: 1 }], true]]),
    ...(type === 'integer' ? [[-1, minimum === undefined], [0.5, false]] : []),
    ...(items ? [[[1], false]] : []),
    ...(additionalProperties ? [[{ a: 1 }, false]] : []),
    ...Object.entries(properties).flatMap(([name, member]) =>
      samples(member).map(([value, fits]) => [{ [name]: value }, fits])),
  ];
  for (const method of Object.keys(operations)) {
    for (const [body, fits] of samples(requestSchemaOf(method))) {
      const { status, data } = await call(method, body);
      // An empty trace is refused too, but for another reason.
      const wasRead = method === 'trace' ? /is required/.test(data.error.message) : status === 200;
      assert.equal(wasRead, fits, `${method} ${JSON.stringify(body)}`);
    }
  }
});

test('refusals and errors in transport mode are as described', async (t) => {
  const { call } = await start(t, { max_request_body_size: 1000 });
  const transport = { parameters: [{ in: 'header', name: 'X-Centrifugo-Error-Mode', value: 'transport' }] };
  for (const [status, ...request] of [
    [401, 'info', {}, { headers: { 'X-API-Key': 'wrong' } }],
    [413, 'publish', { channel: 'a', data: 'x'.repeat(1000) }],
    [200, 'publish', { channel: 'unknown:a', data: 1 }],
    [400, 'publish', { data: 1 }, transport],
    [404, 'publish', { channel: 'unknown:a', data: 1 }, transport],
    [416, 'history', { channel: 'a', since: { offset: 1, epoch: 'other' } }, transport],
    [500, 'channels', { pattern: '[' }, transport],
    [404, 'trace', { channel: 'unknown:a' }],
  ]) {
    assert.equal((await call(...request)).status, status, JSON.stringify(request));
  }
});

// A result may have a property only in a case that the first test does not bring about.
test('every key that the API’s source reads or writes is in the description', () => {
  const described = new Set(objects.flatMap(({ properties }) => Object.keys(properties)));
  const keys = readdirSync(inProject('server/api'))
    .filter((name) => name.endsWith('.cpp') && name !== 'health.cpp')
    .flatMap((name) => [...readProjectFile(`server/api/${name}`).matchAll(/(?:key(?:_is)?\(|write_payload\([^"]*)"(\w+)"[,)]/g)])
    .map(([, key]) => key);
  assert.ok(keys.length > 50);
  assert.deepEqual(keys.filter((key) => !described.has(key)), ['params', 'id']); // Of the legacy route.
});
