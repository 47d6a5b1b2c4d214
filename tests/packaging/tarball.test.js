// The tarball GYRE_TARBALL, in each tree of GYRE_TREES. `./dev package check` runs this.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { mkdirSync, readFileSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { after, describe, test } from 'node:test';
import { makeCertificate, tlsOptions } from '../support/js/certificates.js';
import { defer } from '../support/js/cleanup.js';
import { configFile, saveFiles, tempDir } from '../support/js/files.js';
import { SECRET } from '../support/js/tokens.js';
import { Sandbox, assertServes, connect } from './sandbox.js';
import { startSources } from './sources.js';

const { GYRE_TARBALL, GYRE_TREES, GYRE_EMULATOR } = process.env;
const key = 'the API key of the tarball tests';
const CONFIG = { http_api: { key }, client: { token: { hmac_secret_key: SECRET } }, health: { enabled: true } };

// Its path has a space, and the programs are started through links.
const mount = saveFiles('gyre-tarball-');
const prefix = `${mount}/any prefix`;
after(() => rmSync(mount, { recursive: true }));
mkdirSync(prefix);
execFileSync('tar', ['-xzf', GYRE_TARBALL, '-C', prefix, '--strip-components=1']);
for (const name of ['gyre', 'gyre-bench']) {
  symlinkSync(`any prefix/bin/${name}`, `${mount}/${name}`);
  if (!GYRE_EMULATOR) continue;
  // This does what binfmt_misc would, without a change to the host.
  const link = `${prefix}/lib/gyre/loader/${name}`;
  const loader = realpathSync(link).replace(mount, '/opt');
  rmSync(link);
  writeFileSync(link, `#!/bin/sh\nexec ${GYRE_EMULATOR} '${loader}' "$@"\n`, { mode: 0o755 });
}

async function serve(t, root, config, mounts) {
  const server = await Sandbox.start(t, {
    root,
    readOnly: true,
    env: { PATH: '/opt:/usr/bin:/bin' },
    mounts: { '/opt': mount, ...mounts },
    volumes: { '/srv': tempDir(t, configFile({ ...CONFIG, ...config })) },
    cwd: '/srv',
    command: ['gyre'],
  });
  await server.listening();
  return server;
}

/** Answers every query for an IPv4 address with 127.0.0.1, and the others with nothing. */
async function serveDns(t) {
  const socket = createSocket('udp4').on('message', (query, peer) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const isIpv4 = question.at(-3) === 1;
    const header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, Number(isIpv4), 0, 0, 0, 0];
    const answer = isIpv4 ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1] : [];
    socket.send(Buffer.from([...header, ...question, ...answer]), peer.port, peer.address);
  });
  await new Promise((resolve) => socket.bind(53, '127.0.0.1', resolve));
  defer(t, () => socket.close());
}

test('it has the notices of what it bundles and of what is compiled in', () => {
  const directory = `${prefix}/share/doc/gyre/licences`;
  const packages = readFileSync(`${directory}/SOURCES`, 'utf8').match(/^\S+/gm);
  for (const name of ['libc6', 'libstdc++6', 'libsystemd0', 'libpq5', 'librdkafka1', 'libcli11-dev', 'nlohmann-json3-dev']) {
    assert.ok(packages.includes(name), name);
  }
  for (const name of packages) assert.match(readFileSync(`${directory}/${name}.txt`, 'utf8'), /copyright/i);
  assert.ok(readdirSync(`${directory}/common-licenses`).includes('LGPL-2.1'));
});

for (const root of GYRE_TREES.split(':')) {
  describe(GYRE_EMULATOR ?? path.basename(root), () => {
    test('the SDK is served, in both formats, with history in SQLite', async (t) => {
      const server = await serve(t, root, {
        engine: { type: 'sqlite', sqlite: { path: 'history.db' } },
        channel: { without_namespace: { history_size: 10, history_ttl: '1h' } },
      });
      await assertServes(t, { key });
      const client = await connect(t, { format: 'protobuf' });
      await server.exec('gyre', 'publish', 'news', '2');
      assert.equal((await client.next('publication')).offset, 2);
      assert.match(await server.exec('gyre-bench', '--help'), /Usage/);
      assert.equal(await server.stop(), 0);
    });

    test('it consumes from PostgreSQL, Kafka and Redis', async (t) => {
      const { consumers, assertConsumes } = await startSources(t);
      const server = await serve(t, root, { consumers });
      await assertConsumes();
      assert.equal(await server.stop(), 0);
    });

    test('it loads nothing of the system, and its process is named gyre', { skip: !!GYRE_EMULATOR }, async (t) => {
      // librdkafka has Cyrus SASL load every plugin in this directory.
      const plugins = `/usr/lib/${execFileSync('dpkg-architecture', ['-qDEB_HOST_MULTIARCH']).toString().trim()}/sasl2`;
      const { consumers } = await startSources(t);
      const { pid } = await serve(t, root, { consumers }, { [plugins]: plugins });
      const libraries = readFileSync(`/proc/${pid}/maps`, 'utf8').match(/\/.*\.so.*/g);
      assert.deepEqual(libraries.filter((file) => !file.includes('/lib/gyre/libraries/')), []);
      assert.equal(readFileSync(`/proc/${pid}/comm`, 'utf8'), 'gyre\n');
    });

    test('names resolve by file and by DNS, past modules that the system lacks', async (t) => {
      await serveDns(t);
      const etc = tempDir(t, {
        hosts: '127.0.0.1 listed.test\n127.0.0.2 elsewhere.test\n',
        'resolv.conf': 'nameserver 127.0.0.1\n',
        'nsswitch.conf': 'hosts: files mdns4_minimal [NOTFOUND=return] absent dns\n',
      });
      const server = await serve(t, root, { http_server: { address: '127.0.0.1' } }, { '/etc': etc });
      const check = (host) => server.exec('gyre', 'checkhealth', '--url', `http://${host}:8000`);
      await check('listed.test');
      await check('unlisted.test');
      await assert.rejects(check('elsewhere.test'), /refused/i);
    });

    // The host, which is the tree for an emulator, has Debian's roots.
    test("the system's root certificates are found where Red Hat has them", { skip: !!GYRE_EMULATOR }, async (t) => {
      const pair = makeCertificate();
      const etc = tempDir(t);
      const server = await serve(t, root, { http_server: { tls: tlsOptions(pair) } }, { '/etc': etc });
      const check = () => server.exec('gyre', 'checkhealth', '--url', 'https://127.0.0.1:8000');
      await assert.rejects(check(), /certificate/);
      mkdirSync(`${etc}/pki/tls/certs`, { recursive: true });
      writeFileSync(`${etc}/pki/tls/certs/ca-bundle.crt`, pair.cert);
      await check();
    });
  });
}
