// gyre configschema: a real validator and checkconfig must agree about files.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import Ajv from 'ajv';
import { parse as parseToml } from 'smol-toml';
import { parse as parseYaml } from 'yaml';
import {
  configFile, inProject, readProjectFile, runGyre, runWithConfig, tempDir,
} from '../support/js/index.js';
import { NO_LIMITS } from '../support/js/loose_input.js';

const schema = JSON.parse((await runGyre(['configschema'])).stdout);
// This throws unless the schema is valid, and has only the standard's keywords.
const validate = new Ajv({ allErrors: true, strictKeywords: true }).compile(schema);

const problemsOf = (config) =>
  (validate(config) ? [] : validate.errors.map(({ dataPath, message }) => `${dataPath} ${message}`));

const checkConfig = (t, config) => runWithConfig(t, config, ['checkconfig', '--strict']);

/** `{ a: { b: value } }` for the key "a.b". */
const withKey = (key, value) => key.split('.').reduceRight((inner, name) => ({ [name]: inner }), value);

/** Each option outside the lists, as `[key, its schema]`. */
const optionsIn = ({ properties }, prefix = '') => Object.entries(properties).flatMap(
  ([name, member]) => (member.properties ? optionsIn(member, `${prefix}${name}.`) : [[prefix + name, member]]),
);

test('the project’s configuration files are valid', () => {
  const examples = readdirSync(inProject('examples/config')).map((name) => `examples/config/${name}`);
  assert.ok(examples.length >= 4);
  for (const file of [...examples, 'docker/gyre.yaml', 'packaging/config.yaml.in', 'tools/development.yaml']) {
    const text = readProjectFile(file);
    const config = file.endsWith('.toml') ? parseToml(text) : parseYaml(text, { merge: true });
    assert.deepEqual(problemsOf(config), [], file);
  }
});

test('the configurations in the manual are valid', () => {
  const blocks = readdirSync(inProject('docs')).filter((page) => page.endsWith('.md')).flatMap((page) =>
    [...readProjectFile(`docs/${page}`).matchAll(/^```yaml\n(.*?)^```/gms)].map(([, code]) => [page, code]));
  // The others are for Prometheus, Compose and Kubernetes.
  const sections = /^(channel|client|consumers|engine|broker|events|http_server|http_api|admin|websocket|shutdown):/;
  const ours = blocks.filter(([, code]) => sections.test(code.replace(/^(#.*\n)*/, '')));
  assert.ok(ours.length >= 10);
  for (const [page, code] of ours) {
    assert.deepEqual(problemsOf(parseYaml(code, { merge: true })), [], `${page}:\n${code}`);
  }
});

test('it has every option that defaultconfig writes, with that default and a meaning', async (t) => {
  const consumers = [{ name: 'app', enabled: false, type: 'kafka' }];
  const base = { channel: { namespaces: [{ name: 'chat' }] }, rpc: { namespaces: [{ name: 'game' }] }, consumers };
  const print = async (...flags) => JSON.parse(
    (await runGyre(['defaultconfig', '--dry-run', ...flags], { cwd: tempDir(t, configFile(base)) })).stdout,
  );
  assert.deepEqual(problemsOf(await print('--base', 'config.json')), []);

  const defaults = await print();
  for (const [key, option] of optionsIn(schema)) {
    if (['$schema', 'channel.namespaces', 'rpc.namespaces', 'proxies', 'consumers'].includes(key)) continue;
    assert.deepEqual(option.default ?? '', key.split('.').reduce((map, name) => map[name], defaults), key);
    assert.ok(option.description, key);
  }
});

test('both accept the other ways to write a value, and a file that names the schema', async (t) => {
  const config = {
    $schema: './gyre.schema.json',
    'x-shared': { anything: 1 },
    log: null,
    http_server: { port: '${PORT}', internal_port: '9000' },
    health: { enabled: '${ON}' },
    engine: { type: '${ENGINE}' },
    shutdown: { drain: 0, timeout: '1m1.5s' },
    client: { allowed_origins: 'https://app.example.com', ping_interval: '${GYRE_VAR_SECONDS}s', pong_timeout: '' },
    proxies: [
      { name: 'one', endpoint: 'http://127.0.0.1:1', http: { static_headers: { 'X-A': 'b' } } },
      { name: 'two', endpoint: 'http://127.0.0.1:1', http: { static_headers: [{ key: 'X-A', value: 'b' }] } },
    ],
  };
  assert.deepEqual(problemsOf(config), []);
  const env = { PORT: '8001', ON: 'true', ENGINE: 'memory', GYRE_VAR_SECONDS: '30' };
  const { status, stderr } = await runGyre(['checkconfig', '--strict'], { cwd: tempDir(t, configFile(config)), env });
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /\$schema/);
});

for (const [key, value, named = key] of [
  ['clinet', { insecure: false }],
  ['client.token.hmac_secret', 'a'],
  ['token_hmac_secret_key', 'a'],
  ['client', 'text'],
  ['client.allowed_origins', [['a']]],
  ['client.ping_interval', 25],
  ['client.ping_interval', '25'],
  ['client.ping_interval', '1d'],
  ['engine.type', 'mongo'],
  ['grpc_api.enabled', true],
  ['channel.namespaces', { chat: {} }],
  ['channel.namespaces', [null]],
  ['channel.namespaces', [{ presence: true }]],
  ['channel.namespaces', [{ name: 'chat', histroy_size: 1 }], 'histroy_size'],
  ['client.proxy.connect.http.static_headers', [{ name: 'X-A' }]],
  ['client.rate_limit.client_command.publish.buckets', [{ interval: '1s', rate: 'ten' }], 'rate'],
]) {
  test(`both refuse ${key}: ${JSON.stringify(value)}`, async (t) => {
    assert.notDeepEqual(problemsOf(withKey(key, value)), []);
    const { status, stderr } = await checkConfig(t, withKey(key, value));
    assert.equal(status, 1);
    assert.ok(stderr.includes(named), stderr);
  });
}

test('both draw the same line around every number, boolean, duration and choice', async (t) => {
  const options = optionsIn(schema);
  const numbers = options.filter(([, { maximum }]) => Number.isSafeInteger(maximum));
  const typed = options.filter(([, option]) => option.anyOf || /boolean|integer/.test(option.type));
  assert.ok(numbers.length > 30 && typed.length > 200);

  /** The keys whose values the schema refuses, and those that checkconfig does. */
  const refused = async (chosen, valueOf) => {
    const entries = chosen.map(([key, option]) => [key, valueOf(option)]);
    const { stderr } = await checkConfig(t, Object.fromEntries(entries));
    const complaints = stderr.matchAll(/^\w+: config.json:1: (\S+): .* is (?:out of range|not a (?:boolean|whole|duration)|not one of its)/gm);
    return [
      entries.filter((entry) => !validate(withKey(...entry))).map(([key]) => key),
      [...complaints].map(([, key]) => key),
    ];
  };
  const all = (chosen) => Array(2).fill(chosen.map(([key]) => key));
  assert.deepEqual(await refused(numbers, ({ minimum }) => minimum), [[], []]);
  assert.deepEqual(await refused(numbers, ({ maximum }) => maximum), [[], []]);
  // Zero is never out of range: it counts as not set. Some limits also take Centrifugo's -1.
  const bounded = numbers.filter(([key]) => !(key.replace('client.', '') in NO_LIMITS));
  assert.deepEqual(await refused(bounded, ({ minimum }) => minimum - 1 || -1), all(bounded));
  assert.deepEqual(await refused(numbers, ({ maximum }) => maximum + 1), all(numbers));
  assert.deepEqual(await refused(typed, () => 'lots'), all(typed));
});
