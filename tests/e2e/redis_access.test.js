// Getting into Redis: addresses, accounts and TLS, and what a node says when it cannot.
import assert from 'node:assert/strict';
import net from 'node:net';
import { describe, test } from 'node:test';
import {
  PATIENT, checkCases, listenOnLoopback, makeCertificate, reservePort, runWithConfig, until,
  untilReady,
} from '../support/js/index.js';
import {
  LEAST_RIGHTS, MASTER_NAME, assertDelivers, assertNothingDenied, clientTls, redisTls, startCluster,
  startNode, startRedis, startSentinel,
} from '../support/js/redis/index.js';

/** Every password here has this in it, so that it shows however the rest is encoded. */
const SECRET = 'hunter2';
const PASSWORD = `${SECRET} p@ss/w:rd&%`;
const IN_URL = encodeURIComponent(PASSWORD);
const TRACE = { log: { level: 'trace' } };

function assertKeepsSecret({ stdout, stderr }) {
  assert.ok(!(stdout + stderr).includes(SECRET), `a password is in:\n${stdout}${stderr}`);
}

/** Requires that a node works with each Redis object, and logs no password. */
async function assertEachWorks(t, objects) {
  for (const [name, redis] of Object.entries(objects)) {
    await t.test(name, async (t) => {
      const node = await startNode(t, { type: 'redis', redis: { ...PATIENT, ...redis } }, TRACE);
      await assertDelivers(node, node, `stream:${name}`);
      await node.stop();
      assertKeepsSecret(node.process);
    });
  }
}

/** Requires that with each `[Redis object, cause]` a node exits with 1, and says why. */
function assertEachFails(t, cases) {
  const rows = Object.entries(cases).map(([name, row]) => [name, [...row, 'named']]);
  return checkCases(Object.fromEntries(rows), async (redis, cause) => {
    const config = { ...TRACE, engine: { type: 'redis', redis: { ...PATIENT, ...redis } } };
    const run = await runWithConfig(t, config);
    assertKeepsSecret(run);
    return run.status === 1 && cause.test(run.stderr) ? 'named' : `${run.status}: ${run.stderr}`;
  });
}

describe('access', { concurrency: true }, () => {
  test('a server with a password', async (t) => {
    const { server } = await startRedis(t, { password: PASSWORD });
    const { address, port, socket } = server;
    await assertEachWorks(t, {
      'host and port': { address, password: PASSWORD },
      'a host name': { address: `localhost:${port}`, password: PASSWORD },
      'a URL, whose password wins': { address: `redis://:${IN_URL}@${address}`, password: 'x' },
      'a tcp URL with a db': { address: `tcp://:${IN_URL}@${address}/2?io_timeout=1m` },
      'a Unix socket': { address: `unix://:${IN_URL}@${socket}`, db: 5 },
    });
    assert.deepEqual(Object.keys(await server.info('keyspace')), ['db0', 'db2', 'db5']);

    await assertEachFails(t, {
      'no password': [{ address }, /NOAUTH/],
      'a wrong password': [{ address: `redis://:${SECRET}@${address}` }, /WRONGPASS/],
      'no such db': [{ address, password: PASSWORD, db: 99 }, /DB index is out of range/],
      'not a sentinel': [
        { sentinel_address: address, sentinel_master_name: 'a', sentinel_password: PASSWORD },
        /unknown command 'SENTINEL'/,
      ],
      'not a Cluster': [{ cluster_address: address, password: PASSWORD }, /support disabled/],
    });
  });

  test('a server that is not there, does not answer, or is not fit', async (t) => {
    const port = await reservePort(t);
    const { server: frozen } = await startRedis(t);
    frozen.freeze();
    const { server: replica } = await startRedis(t, { settings: [`replicaof 127.0.0.1 ${port}`] });
    // A server quotes the arguments of a command that it does not know.
    const quoting = net.createServer((socket) => socket.on('error', () => {}).resume().end(
      `-ERR unknown command 'AUTH', with args beginning with: '${SECRET}'\r\n`));
    await listenOnLoopback(t, quoting);
    await assertEachFails(t, {
      'a closed port': [
        { address: `redis://ann:${IN_URL}@127.0.0.1:${port}` },
        new RegExp(`127.0.0.1:${port}.*refused`),
      ],
      'a missing socket': [{ address: `unix://${frozen.socket}.gone` }, /sock.gone.*No such file/],
      silence: [{ address: frozen.address, io_timeout: '200ms' }, /no answer within io_timeout/],
      'a replica': [{ address: replica.address }, /is a replica/],
      'one without AUTH': [
        { address: `127.0.0.1:${quoting.address().port}`, password: SECRET },
        /unknown command 'AUTH'/,
      ],
      'an unreadable address': [{ address: `redis://:${SECRET}@127.0.0.1:x` }, /redis.address/],
    });
  });

  test('an ACL user', async (t) => {
    const { server } = await startRedis(t, { user: 'gyre', password: PASSWORD });
    const { address } = server;
    await assertEachWorks(t, {
      'by keys': { address, user: 'gyre', password: PASSWORD },
      'by URL': { address: `redis://gyre:${IN_URL}@${address}` },
    });

    const lacking = async (user, rule) => {
      await server.call('ACL', 'SETUSER', user, 'on', `>${PASSWORD}`, '~*', '&*', '+@all', rule);
      return { address, user, password: PASSWORD };
    };
    await assertEachFails(t, {
      unknown: [{ address, user: 'nobody', password: PASSWORD }, /WRONGPASS/],
      'no PUBLISH': [await lacking('b', '-publish'), /NOPERM.*publish/],
      'no topics': [await lacking('c', 'resetchannels'), /NOPERM.*channel/],
    });
  });

  test('the documented rights also cover a db, names, bans and shared limits', async (t) => {
    const redis = await startSentinel(t, LEAST_RIGHTS);
    const names = { client_name: 'gyre-data', sentinel_client_name: 'gyre-watch' };
    const engine = redis.engine({ ...PATIENT, ...names, db: 1 });
    const publish = { enabled: true, buckets: [{ rate: 1, interval: '1h' }] };
    const rate_limit = { redis_user_command: { enabled: true, redis: engine.redis, publish } };
    const node = await startNode(t, engine, { client: { rate_limit } });

    const client = await node.connect();
    await client.publish('a', 1);
    assert.equal(await client.refusal('publish', { channel: 'a', data: 2 }), 111);
    await node.result('block_user', { user: 'bob' });
    await node.result('revoke_token', { uid: 'a', expire_at: 4_000_000_000 });

    await assertNothingDenied(redis);
    assert.match(await redis.servers[0].call('CLIENT', 'LIST'), /name=gyre-data .* db=1 /);
    assert.match(await redis.sentinels[0].call('CLIENT', 'LIST'), /name=gyre-watch /);
  });

  test('TLS with client certificates', async (t) => {
    const tls = redisTls({ mutual: true });
    const { address } = (await startRedis(t, { tls })).server;
    const sound = clientTls(tls);
    await assertEachWorks(t, {
      'by the tls object': { address, tls: sound },
      'by scheme': { address: `rediss://${address}`, tls: sound },
      unverified: { address, tls: { ...sound, server_ca_pem: '', insecure_skip_verify: true } },
    });

    const stranger = makeCertificate();
    const refused = /certificate required|unknown ca|closed|reset|Broken pipe/;
    await assertEachFails(t, {
      'an unknown authority': [{ address: `rediss://${address}` }, /certificate/],
      'another name': [{ address, tls: { ...sound, server_name: 'other' } }, /mismatch/],
      'no client certificate': [{ address, tls: clientTls({ authority: tls.authority }) }, refused],
      "a stranger's": [{ address, tls: clientTls({ ...tls, client: stranger }) }, refused],
      'no TLS': [{ address }, /closed|reset/],
    });
  });

  test('Sentinel, with TLS and with accounts on both sides', async (t) => {
    const tls = redisTls();
    const sentinelAccess = { user: 'watcher', password: `${SECRET}-sentinel` };
    const redis = await startSentinel(t, { tls, user: 'gyre', password: PASSWORD, sentinelAccess });
    const keys = redis.engine().redis;
    const query = `sentinel_master_name=${MASTER_NAME}&sentinel_user=watcher` +
      `&sentinel_password=${sentinelAccess.password}`;
    const [{ address }] = redis.sentinels;
    const closed = `127.0.0.1:${await reservePort(t)}`;
    const trust = { tls: clientTls(tls), sentinel_tls: clientTls(tls) };
    await assertEachWorks(t, {
      'by keys': keys,
      'by scheme': { address: `rediss+sentinel://gyre:${IN_URL}@${address}/1?${query}`, ...trust },
      'by query, the first being down': {
        address: `redis://gyre:${IN_URL}@${closed}?addr=${address}&${query}` +
          '&tls_enabled=true&sentinel_tls_enabled=true',
        ...trust,
      },
    });

    await assertEachFails(t, {
      'a wrong sentinel password': [{ ...keys, sentinel_password: SECRET }, /WRONGPASS/],
      'a wrong password': [{ ...keys, password: SECRET }, /WRONGPASS/],
      'no sentinel': [{ ...keys, sentinel_address: closed }, /refused/],
      'an unknown master': [{ ...keys, sentinel_master_name: 'other' }, /no master named other/],
    });
  });

  test('a Cluster, with TLS and an account', async (t) => {
    const tls = redisTls({ mutual: true });
    const redis = await startCluster(t, { tls, user: 'gyre', password: PASSWORD });
    const [first, second] = redis.servers.map((server) => server.address);
    const keys = redis.engine().redis;
    const plain = { ...keys, cluster_address: undefined, address: first };
    await assertEachWorks(t, {
      'by keys': keys,
      'by scheme': {
        address: `redis+cluster://gyre:${IN_URL}@${first}?addr=${second}&tls_enabled=true`,
        tls: keys.tls,
      },
    });
    await t.test('by a plain address that turns out to be one of its nodes', async (t) => {
      const node = await startNode(t, { type: 'redis', redis: { ...PATIENT, ...plain } });
      for (const name of 'abcdefghijkl') await assertDelivers(node, node, `kept:${name}`);
      for (const keys of await redis.callMasters('KEYS', '*kept:*')) assert.notDeepEqual(keys, []);
    });

    await assertEachFails(t, { 'a db': [{ ...plain, db: 1 }, /SELECT|DB index/] });
  });

  test('a password that stops working is reported, unquoted, until it works again', async (t) => {
    const { server } = await startRedis(t, { user: 'gyre', password: PASSWORD });
    const redis = { address: `redis://gyre:${IN_URL}@${server.address}` };
    const node = await startNode(t, { type: 'redis', redis }, TRACE);

    await server.call('ACL', 'SETUSER', 'gyre', 'off');
    await server.call('CLIENT', 'KILL', 'USER', 'gyre');
    await untilReady(node, 503);
    await until(async () => {
      await node.api('publish', { channel: 'a', data: 1 });
      return node.process.stderr.includes('WRONGPASS');
    });
    const { body } = await node.request('GET', '/ready');
    await server.call('ACL', 'SETUSER', 'gyre', 'on');

    await untilReady(node, 200);
    assertKeepsSecret({ stdout: body, stderr: node.process.stderr });
  });
});
