// A line break in a user id, a channel's name or a payload is text wherever it goes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, OneWayClient, PROXIED, scrape, signToken, startProxied,
} from '../support/js/index.js';

for (const [name, lineBreak] of Object.entries({ CR: '\r', LF: '\n', CRLF: '\r\n' })) {
  test(`${name} starts no header, event, log entry or sample`, async (t) => {
    const { backend, server } = await startProxied(t, { subscribe: {}, publish: {} }, {
      ...ALL_TRANSPORTS,
      log: { level: 'trace' },
      prometheus: { enabled: true },
      channel: { without_namespace: PROXIED },
    });
    backend.on('subscribe', {}).on('publish', {});
    const [user, channel, text] = ['ann', 'room', 'hello']
      .map((start) => `${start}${lineBreak}${lineBreak}forged 1${lineBreak}`);
    const listening = [
      await server.connect({ transport: 'sse', user, channels: [channel] }),
      await server.connect({ transport: 'http_stream', user, channels: [channel] }),
      await OneWayClient.connect(server, 'uni_sse', { claims: { sub: user, channels: [channel] } }),
    ];

    // Only in Protobuf can a client send the break unescaped, between the tokens of its JSON.
    const publisher = await server.open({ format: 'protobuf' });
    await publisher.connect({ token: signToken({ sub: user }), name: text, version: text });
    const payload = `[${lineBreak}${lineBreak}${JSON.stringify(text)}${lineBreak}]`;
    await publisher.publish(channel, Buffer.from(payload));
    assert.equal(await publisher.refusal('subscribe', { channel: `${channel}:a` }), 102);

    assert.deepEqual(backend.seen('user'), [user, user, user]);
    assert.deepEqual(backend.seen('channel'), [channel, channel, channel]);
    assert.deepEqual(backend.lastCall.body.data, [text]);
    for (const call of backend.calls) {
      assert.doesNotMatch(call.text, /[\r\n]/);
      assert.doesNotMatch(call.request.rawHeaders.join(), /forged/);
    }
    for (const client of listening) {
      const push = await client.nextPush();
      assert.deepEqual([push.channel, push.pub.info.user, push.pub.data], [channel, user, [text]]);
    }
    assert.doesNotMatch((await scrape(server)).text, /forged|\r/);

    await server.stop();
    const entries = server.process.stderr.trimEnd().split(/[\r\n]/).map((line) => JSON.parse(line));
    assert.ok(entries.some((entry) => entry.user === user));
    assert.ok(entries.some((entry) => entry.channel === `${channel}:a`));
  });
}
