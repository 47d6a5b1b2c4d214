// Pings, pongs, and connections that never get going.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  FORMATS, LEEWAY_S, LENIENT_PINGS, Opcode, frame, signToken, startServer, takesAtLeast, unixTime,
  until,
} from '../support/js/index.js';

const STRICT_PINGS = { ping_interval: '1s', pong_timeout: '200ms' };

describe('keep-alive', { concurrency: true }, () => {
  test('the connect result announces it', async (t) => {
    const { connection } = await (await startServer(t)).connect();
    assert.deepEqual([connection.ping, connection.pong], [25, true]);
  });

  test('a client that answers pings stays', async (t) => {
    const server = await startServer(t, { client: LENIENT_PINGS });
    // The second ping comes after the first one's deadline.
    await Promise.all(FORMATS.map(async (format) => {
      const client = await server.connect({ format });
      await client.until(() => client.pings === 2);
    }));
  });

  test('one that does not is closed with 3012, however busy it is', async (t) => {
    const server = await startServer(t, { client: STRICT_PINGS });
    const client = await takesAtLeast(500 + 200, async () => {
      const busy = await server.connect({ answerPings: false });
      await until(async () => {
        busy.socket.pong();
        return (await busy.outcome('unsubscribe', { channel: 'any' })) !== 'ok';
      }, 'the close');
      return busy;
    });

    assert.deepEqual(client.ending, { code: 3012, reason: 'no pong' });
    assert.equal(client.pings, 1);
  });

  test('a second pong for one ping is a bad request', async (t) => {
    const server = await startServer(t, { client: LENIENT_PINGS });
    const client = await server.connect({ answerPings: false });
    await client.until(() => client.pings > 0);

    client.send({}, {});

    assert.equal(await client.closed(), 3501);
  });

  test('with a negative pong_timeout, pings need no answer', async (t) => {
    const server = await startServer(t, {
      client: { ping_interval: '200ms', pong_timeout: '-1s' },
    });
    await takesAtLeast(100 + 3 * 200, async () => {
      const client = await server.connect({ answerPings: false });
      assert.equal(client.connection.pong, undefined);
      await client.until(() => client.pings >= 4);
    });
  });

  test('with a negative ping_interval, none are announced or sent', async (t) => {
    const server = await startServer(t, { client: { ping_interval: '-1s', pong_timeout: '-2s' } });
    const client = await server.connect();
    await client.sync();
    assert.deepEqual([client.connection.ping, client.pings], [undefined, 0]);
  });

  test('cf_ws_frame_ping_pong uses ping frames instead', async (t) => {
    const server = await startServer(t, { client: LENIENT_PINGS });
    const query = 'cf_ws_frame_ping_pong=true';
    const answering = await server.connect({ query });
    const silent = await server.connect({ query, autoPong: false });
    let pingFrames = 0;
    answering.socket.on('ping', () => pingFrames++);

    await until(() => pingFrames >= 2);

    assert.equal(await silent.closed(), 1006);
    await answering.sync();
    assert.deepEqual([answering.connection.ping, answering.pings], [undefined, 0]);
  });

  test('a socket that does not connect in time is closed with 3502', async (t) => {
    const server = await startServer(t, { client: { stale_close_delay: `${LEEWAY_S}s` } });
    const connected = await server.connect();

    await takesAtLeast(LEEWAY_S * 1000, async () => {
      const idle = await server.open();
      await idle.closed();
      assert.deepEqual(idle.ending, { code: 3502, reason: 'stale' });
    });

    await connected.sync();
  });

  test('an HTTP request has ten seconds for its headers', async (t) => {
    const server = await startServer(t);
    await takesAtLeast(10_000, async () => {
      const raw = await server.rawSocket();
      raw.write('GET /connection/websocket HTTP/1.1\r\nHost: loc');
      await raw.readToEnd();
    });
  });

  test('after a refused connect, input is ignored until the socket is dropped', async (t) => {
    const client = await (await startServer(t)).open();

    client.send(
      { id: 1, connect: { token: signToken({ sub: 'ann', exp: unixTime(-1) }) } },
      { id: 2, subscribe: { channel: 'news' } },
    );
    await client.reply(1);
    client.send({ id: 3, connect: { token: signToken({ sub: 'ann' }) } });

    assert.equal(await client.closed(), 1006);
    assert.deepEqual(client.received, [{ id: 1, error: { code: 109, message: 'token expired' } }]);
  });

  test('a client that never answers the close frame is dropped', async (t) => {
    const raw = await (await startServer(t)).rawWebSocket();

    raw.write(frame(Opcode.text, 'oops'));

    assert.equal((await raw.readClose()).code, 3501);
    assert.equal((await raw.readToEnd()).length, 0);
  });
});
