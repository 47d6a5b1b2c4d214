// The image, started as deployments of Centrifugo start theirs, and as docs/ says.
// `./dev package check image` runs this.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync } from 'node:fs';
import { describe, test } from 'node:test';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { defer } from '../support/js/cleanup.js';
import { configFile, snippet } from '../support/js/files.js';
import { SECRET } from '../support/js/tokens.js';
import { until } from '../support/js/waiting.js';
import { checkHealth, image, run } from './container.js';
import { assertServes, callApi, connect, sharedDir } from './sandbox.js';
import { startSources } from './sources.js';

const key = 'the API key of the image tests';
const CONFIG = { http_api: { key }, client: { token: { hmac_secret_key: SECRET } } };
const secrets = (prefix) => ({
  [`${prefix}_HTTP_API_KEY`]: key,
  [`${prefix}_CLIENT_TOKEN_HMAC_SECRET_KEY`]: SECRET,
  [`${prefix}_ADMIN_PASSWORD`]: 'the admin password of the image tests',
  [`${prefix}_ADMIN_SECRET`]: 'the admin secret of the image tests',
});

/** Mounts the configuration as the file `target`, or as config.json in that directory. */
function mountConfig(t, target, config = CONFIG) {
  const directory = sharedDir(t, { ...configFile(config), 'config.yaml': stringify(config) });
  const extension = target.match(/\.(json|yaml)$/)?.[0];
  return { [target]: extension ? `${directory}/config${extension}` : directory };
}

async function serve(t, options) {
  const container = await run(t, options);
  await container.listening();
  return container;
}

const block = (port) => callApi(port, key, 'block_user', { user: 'mallory' });

describe('a command line', () => {
  for (const [command, target, port] of [
    ['centrifugo -c config.json', '/centrifugo/config.json'],
    ['centrifugo -c config.json', '/centrifugo'],
    ['centrifugo --config /centrifugo/config.yaml', '/centrifugo/config.yaml'],
    ['centrifugo --config=/config.json --http_server.port=8080', '/config.json', 8080],
    ['/usr/local/bin/centrifugo -c other.json -p 8081 --health.enabled', '/centrifugo/other.json', 8081],
    ['centrifugo', '/centrifugo/config.json'],
    ['', '/centrifugo/config.json'],
    ['', '/etc/gyre/config.yaml'],
    ['--http_server.port=8082', '/etc/gyre/config.yaml', 8082],
  ]) {
    test(`"${command}" with ${target} serves, is healthy, and stops on SIGTERM`, async (t) => {
      const container = await serve(t, { command: command.match(/\S+/g) ?? [], mounts: mountConfig(t, target) });
      await assertServes(t, { key, port });
      await checkHealth(container);
      assert.equal(await container.stop(), 0);
    });
  }

  test('may be a script that writes the configuration and sets variables', async (t) => {
    const script = 'centrifugo genconfig && export CENTRIFUGO_HTTP_SERVER_PORT=8083 && centrifugo; true';
    const container = await serve(t, { command: ['sh', '-c', script], env: secrets('CENTRIFUGO') });
    await assertServes(t, { key, port: 8083 });
    await checkHealth(container);
  });

  test('may be a subcommand, with or without the name of the program', async (t) => {
    for (const command of [['version'], ['gyre', 'version'], ['centrifugo', 'version']]) {
      const container = await run(t, { command });
      assert.equal(await container.exited, 0);
      assert.match(container.output, /^Gyre v/);
    }
  });

  test('of `docker exec` finds the configuration', async (t) => {
    const container = await serve(t, { mounts: mountConfig(t, '/etc/gyre/config.yaml') });
    const client = await connect(t);
    await container.exec('gyre', 'publish', 'news', '1');
    assert.equal((await client.next('publication')).data, 1);
  });
});

test('each health check passes with a server, and fails without one', async (t) => {
  const url = 'http://localhost:8000/health';
  const checks = [
    image.Healthcheck.Test,
    ['CMD', 'wget', '--spider', '-q', url],
    ['CMD', 'wget', '--no-verbose', '--tries=1', '--spider', url],
    ['CMD', 'wget', '--quiet', '--timeout=3', '--output-document=/dev/null', url],
    ['CMD', 'wget', '-nv', '-t1', '-T', '3', '-O', '-', url],
    ['CMD-SHELL', 'wget -qO- http://127.0.0.1:8000/health | grep -q "{}" || exit 1'],
    ['CMD', 'nc', '-z', 'localhost', '8000'],
  ];
  const mounts = { '/etc/hosts': `${sharedDir(t, { hosts: '127.0.0.1 localhost\n::1 localhost\n' })}/hosts` };
  const container = await serve(t, { command: ['centrifugo'], env: secrets('CENTRIFUGO'), mounts });
  for (const check of checks) await checkHealth(container, check);
  await container.stop();

  const idle = await run(t, { command: ['sh', '-c', 'echo idle && exec sleep infinity'], mounts });
  await idle.logs(/idle/);
  for (const check of checks) await assert.rejects(checkHealth(idle, check), { code: 1 }, check.join(' '));
});

describe('users', () => {
  for (const user of [image.User, 'centrifugo', '1000:1000', '54321']) {
    test(`${user} can keep a ban on a read-only root`, async (t) => {
      const container = await serve(t, { user, readOnly: true, env: secrets('GYRE') });
      await block(8000);
      assert.equal(await container.exec('stat', '-c', '%a', '/var/lib/gyre/gyre-bans.db'), '600\n');
    });
  }

  for (const user of [image.User, '54321']) {
    test(`${user} can consume from PostgreSQL, Kafka and Redis on a read-only root`, async (t) => {
      const { consumers, assertConsumes } = await startSources(t);
      const mounts = mountConfig(t, '/centrifugo/config.json', { ...CONFIG, consumers });
      const container = await serve(t, { user, readOnly: true, mounts });
      await assertConsumes();
      assert.equal(await container.stop(), 0);
    });
  }

  for (const [owner, mode] of [[10001, 0o600], [1000, 0o640]]) {
    test(`the default one reads a file of user ${owner} with mode ${mode.toString(8)}`, async (t) => {
      const mounts = mountConfig(t, '/centrifugo/config.json');
      chownSync(mounts['/centrifugo/config.json'], owner, owner);
      chmodSync(mounts['/centrifugo/config.json'], mode);
      await serve(t, { mounts });
      await assertServes(t, { key });
    });
  }
});

describe('a pod', () => {
  // Kubernetes sets these for the services in the namespace.
  const serviceLinks = Object.fromEntries(['GYRE', 'CENTRIFUGO', 'CENTRIFUGO_INTERNAL'].flatMap((name) => [
    [`${name}_SERVICE_HOST`, '127.0.0.1'],
    [`${name}_SERVICE_PORT_INTERNAL`, '9000'],
    [`${name}_PORT`, 'tcp://127.0.0.1:8000'],
    [`${name}_PORT_8000_TCP_PORT`, '8000'],
  ]));

  // The chart mounts its `config` at /centrifugo, and replaces the entry point.
  const chartPod = (t, config, { flags = [], ...options }) => serve(t, {
    entrypoint: ['centrifugo'],
    command: [
      '--health.enabled', '--prometheus.enabled', '--http_server.port', '8000', '--http_server.internal_port', '9000',
      '--grpc_api.port', '10000', '--uni_grpc.port', '11000', ...flags,
    ],
    user: 1000,
    readOnly: true,
    env: { ...secrets('CENTRIFUGO'), ...serviceLinks },
    mounts: mountConfig(t, '/centrifugo', {
      engine: { type: 'memory' }, admin: { enabled: true }, channel: { namespaces: [] }, ...config,
    }),
    ...options,
  });

  const probe = async ({ httpGet: { path, port } }) =>
    (await fetch(`http://127.0.0.1:${port}${path}`, { headers: { Connection: 'close' } })).status;

  function emptyDirs(t, volumeMounts) {
    return Object.fromEntries(volumeMounts.map(({ mountPath }) => {
      const directory = sharedDir(t);
      chmodSync(directory, 0o777);
      return [mountPath, directory];
    }));
  }

  async function assertDrains(t, container, readinessProbe) {
    assert.equal(await probe(readinessProbe), 200);
    // A drain lasts only while there are clients.
    const clients = [await connect(t), await connect(t)];
    const closes = clients.map((client) => new Promise((resolve) => client.sdk.once('connecting', resolve)));
    const stopped = container.stop();
    await until(async () => (await probe(readinessProbe)) === 503);
    assert.equal(await probe({ httpGet: { path: '/health', port: 9000 } }), 200);
    for (const { code } of await Promise.all(closes)) assert.equal(code, 3001);
    assert.equal(await stopped, 0);
  }

  test('of version 12 of the Helm chart, which asks for the gRPC API, serves with a warning', async (t) => {
    const container = await chartPod(t, {}, { flags: ['--grpc_api.enabled'] });
    assert.match(container.output, /"warn".*gRPC API/);
    await assertServes(t, { key, apiPort: 9000 });
  });

  test('of the Helm chart, with the values of kubernetes.md, serves, keeps a ban and drains', async (t) => {
    const values = parse(snippet("kubernetes.md#Centrifugo's Helm chart", 'yaml'));
    const container = await chartPod(t, values.config, { volumes: emptyDirs(t, values.volumeMounts) });
    await assertServes(t, { key, apiPort: 9000 });
    await block(9000);
    await container.exec('/bin/sh', '-c', 'sleep 0'); // The chart's preStop hook needs both programs.
    await assertDrains(t, container, values.readinessProbe);
  });

  test('of the manifest in kubernetes.md passes its probes, serves and drains', async (t) => {
    const documents = parseAllDocuments(snippet('kubernetes.md#A plain manifest', 'yaml')).map((each) => each.toJS());
    const find = (kind) => documents.find((each) => each.kind === kind);
    const pod = find('Deployment').spec.template.spec;
    const [spec] = pod.containers;
    const [configMount, ...otherMounts] = spec.volumeMounts;

    const redis = spawn('redis-server', ['--bind', '127.0.0.1', '--save', ''], { stdio: 'ignore' });
    const redisEnded = once(redis, 'exit');
    defer(t, () => (redis.kill(), redisEnded));
    const container = await serve(t, {
      readOnly: spec.securityContext.readOnlyRootFilesystem,
      env: { ...secrets('GYRE'), ...serviceLinks },
      mounts: {
        [configMount.mountPath]: `${sharedDir(t, find('ConfigMap').data)}/${configMount.subPath}`,
        '/etc/hosts': `${sharedDir(t, { hosts: '127.0.0.1 redis\n' })}/hosts`,
      },
      volumes: emptyDirs(t, otherMounts),
    });
    for (const each of [spec.startupProbe, spec.livenessProbe]) assert.equal(await probe(each), 200);
    const [port, apiPort] = find('Service').spec.ports.map((each) => each.port);
    await assertServes(t, { key, port, apiPort });
    await block(apiPort);
    await container.exec(...spec.lifecycle.preStop.exec.command);
    await assertDrains(t, container, spec.readinessProbe);
  });
});
