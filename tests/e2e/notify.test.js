// What a service manager is told through NOTIFY_SOCKET.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { Process, defer, put, reload, startServer, tempDir } from '../support/js/index.js';

// Node has no Unix datagram sockets. This prints a line for each datagram, and needs only perl-base,
// which no Debian is without.
const RECEIVER = String.raw`
  use Socket;
  $| = 1;
  (my $name = shift) =~ s/^@/\0/;
  socket(my $socket, AF_UNIX, SOCK_DGRAM, 0) or die $!;
  bind($socket, pack('S', AF_UNIX) . $name) or die $!;
  print "bound\n";
  while (defined recv($socket, my $notice, 4096, 0)) { $notice =~ tr/\n/|/; print "$notice\n" }
`;

/** Binds the socket. Returns a function that gives the next notice, as an object. */
async function listen(t, name) {
  const receiver = new Process(['perl', '-e', RECEIVER, name]);
  defer(t, () => receiver.stop('SIGTERM'));
  let taken = 0;
  const next = async () => {
    const line = await receiver.until(() => receiver.stdout.split('\n').slice(0, -1)[taken], 'a notice');
    taken += 1;
    return Object.fromEntries(line.split('|').map((field) => field.split('=')));
  };
  await next();
  return next;
}

const monotonicMicros = () => Number(process.hrtime.bigint() / 1000n);

for (const [kind, prefix] of [['a path', ''], ['an abstract name', '@']]) {
  test(`${kind}: start, reloads and stop are announced`, async (t) => {
    const name = prefix + path.join(tempDir(t), 'notify');
    const next = await listen(t, name);
    const server = await startServer(t, { shutdown: { drain: '1h', timeout: '1m' } }, {
      env: { NOTIFY_SOCKET: name },
    });
    assert.deepEqual(await next(), { READY: '1', STATUS: 'Serving' });

    const before = monotonicMicros();
    await reload(server);
    const { RELOADING, MONOTONIC_USEC } = await next();
    assert.equal(RELOADING, '1');
    assert.ok(before <= Number(MONOTONIC_USEC) && Number(MONOTONIC_USEC) <= monotonicMicros());
    assert.deepEqual(await next(), { READY: '1', STATUS: 'Serving' });

    put(server, 'config.json', '{');
    await reload(server);
    assert.equal((await next()).RELOADING, '1');
    assert.deepEqual(await next(), { READY: '1', STATUS: 'Serving; the last reload failed: see the log' });

    await server.stop();
    const { STOPPING, EXTEND_TIMEOUT_USEC } = await next();
    assert.equal(STOPPING, '1');
    assert.ok(Number(EXTEND_TIMEOUT_USEC) > 3660e6);
  });
}

test('a socket that cannot be reached is logged, and the server runs', async (t) => {
  for (const name of [path.join(tempDir(t), 'absent'), 'relative', `/${'long'.repeat(50)}`]) {
    const server = await startServer(t, {}, { env: { NOTIFY_SOCKET: name } });
    await server.logged(/cannot notify the service manager/);
    await server.connect();
  }
});
