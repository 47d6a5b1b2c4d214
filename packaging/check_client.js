// Subscribes to an installed server with the official SDK, runs the command in the arguments with
// a channel and a payload added, and succeeds once that payload arrives.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { Centrifuge } from 'centrifuge';

const DEADLINE_MS = 30_000;
const [program, ...args] = process.argv.slice(2);
const sent = { id: randomUUID() };

setTimeout(() => assert.fail('the publication did not arrive'), DEADLINE_MS).unref();
process.exitCode = 1;

const client = new Centrifuge('ws://127.0.0.1:8000/connection/websocket', {
  websocket: createRequire(import.meta.url)('ws'),
  token: process.env.TOKEN,
});
client.on('error', console.error).on('disconnected', console.error);

client
  .newSubscription('news', { token: process.env.CHANNEL_TOKEN })
  .on('unsubscribed', console.error)
  .on('subscribed', () => execFileSync(program, [...args, 'news', JSON.stringify(sent)]))
  .on('publication', ({ data }) => {
    assert.deepEqual(data, sent);
    process.exitCode = 0;
    client.disconnect();
  })
  .subscribe();
client.connect();
