// Cuts an SDK off, several times, while it recovers thousands of publications.
//
// The client is given a WebSocket URL, a token, a format and a side. For the side "client" it
// subscribes to the channel "replay", asking for deltas if its SDK can. For "server" its token does
// that. It prints a line for each of these events, and reconnects for as long as it runs:
//
//   subscribed recovering=BOOLEAN recovered=BOOLEAN
//   publication OFFSET PAYLOAD
import assert from 'node:assert/strict';
import {
  DELTAS, NO_PINGS, RECOVERY, Relay, defer, openChannels, range, signToken, startServer, until,
} from './index.js';
import { newSdk, sdkPayload } from './sdk.js';

const CHANNEL = 'replay';
const MISSED = 4000;
/** The most publications that the reply to a subscribe or a connect holds. */
const MAX_IN_REPLY = 300;
/** Published at a cut, as the last replay starts, and once it has ended. */
const LIVE = 3;

const payload = (n) => ({ n, text: 'and the wheel went round '.repeat(4) });

/** Each publication has its offset in a tag, which is sent unchanged in any format and in a delta. */
const marker = (offset) => `offset-${offset}-mark`;
const markersIn = (bytes) => [...bytes.matchAll(/offset-(\d+)-mark/g)];
const offsetsIn = (bytes) => markersIn(bytes).map((match) => Number(match[1]));

/** Where each complete WebSocket message ends in what a server has sent, a character for each byte. */
function messageEnds(bytes) {
  const ends = [];
  for (let start = bytes.indexOf('\r\n\r\n') + 4; ;) {
    const head = Buffer.from(bytes.slice(start, start + 10).padEnd(10, '\0'), 'latin1');
    if (head[1] === 127) start += 10 + Number(head.readBigUInt64BE(2));
    else start += head[1] === 126 ? 4 + head.readUInt16BE(2) : 2 + head[1];
    if (start > bytes.length) return ends;
    if (head[0] & 0x80) ends.push(start);
  }
}

/** For Relay.truncate(): the byte count that ends in a connection's `nth` publication. */
const inside = (nth) => (bytes) => {
  const match = markersIn(bytes)[nth - 1];
  return match && match.index + match[0].length;
};

/** The same for `extra` bytes past the end of the message that holds the `nth` publication. */
const past = (nth, extra) => (bytes) => {
  const index = inside(nth)(bytes);
  const end = index && messageEnds(bytes).find((candidate) => candidate >= index);
  return end && end + extra;
};

// `complete` has the bounds of how many publications are in complete messages before the cut.
// The first pushes may share the reply's message.
const INSIDE_REPLY = { at: inside(10), complete: [0, 0] };
const AFTER_REPLY = { at: past(1, 1), complete: [10, MISSED] };
const AMONG_PUSHES = { at: past(MAX_IN_REPLY + 1, 50), complete: [MAX_IN_REPLY + 1, MISSED] };

/**
 * One cut for each connection. An `abrupt` one closes it while the SDK is still handling what has
 * arrived, and an SDK may then discard some. Any other waits for the client to print all that.
 */
const CUTS = [
  { name: 'inside the reply', ...INSIDE_REPLY },
  { name: 'after the reply', ...AFTER_REPLY },
  { name: 'among the pushes', ...AMONG_PUSHES },
  { name: "a byte short of the reply's message", ...INSIDE_REPLY, at: past(1, -1) },
  { name: 'abruptly after the reply', ...AFTER_REPLY, abrupt: true },
  { name: 'abruptly among the pushes', ...AMONG_PUSHES, abrupt: true },
];

/** The kinds of subscription to check. A server-side one has no deltas. */
export const REPLAY_CASES = [
  { name: 'client-side', side: 'client' },
  { name: 'client-side with deltas', side: 'client', deltas: true },
  { name: 'server-side', side: 'server' },
];

/** The client on the JavaScript SDK, which runs in this process. */
export function startJavaScriptClient(t, [endpoint, token, format, side]) {
  const sdk = newSdk(endpoint, format, { token, minReconnectDelay: 10, maxReconnectDelay: 50 });
  const source = side === 'client' ? sdk.newSubscription(CHANNEL, { delta: 'fossil' }) : sdk;
  const lines = [];
  source.on('subscribed', ({ wasRecovering, recovered }) =>
    lines.push(`subscribed recovering=${wasRecovering} recovered=${recovered}`));
  source.on('publication', ({ offset, data }) =>
    lines.push(`publication ${offset} ${JSON.stringify(sdkPayload(data))}`));
  if (side === 'client') source.subscribe();
  sdk.connect();
  defer(t, () => sdk.disconnect());
  return { lines };
}

/**
 * Requires that a client gets each publication once and in order, and that each cut fell where it
 * should. `startClient(t, args)` returns an object with the `lines` that the client has printed.
 */
export async function checkReplay(t, startClient, format, { side, deltas = false }) {
  const server = await startServer(t, {
    client: NO_PINGS,
    channel: openChannels({ ...RECOVERY, history_size: 2 * MISSED, ...(deltas && DELTAS) }),
  });
  const relay = await Relay.start(t, server.port);
  const token = signToken({ sub: 'ann', ...(side === 'server' && { channels: [CHANNEL] }) });
  const client = startClient(t, [`ws://${relay.address}/connection/websocket`, token, format, side]);

  let top = 0;
  function publish(count) {
    const commands = range(top + 1, (top += count)).map((n) =>
      ({ publish: { channel: CHANNEL, data: payload(n), tags: { at: marker(n) } } }));
    return server.api('batch', { commands });
  }
  const printed = (kind) => client.lines.filter((line) => line.startsWith(kind));
  const reached = (offset) =>
    until(() => printed('publication').at(-1)?.split(' ')[1] >= offset, `publication ${offset}`);

  await until(() => printed('subscribed').length > 0, 'the first subscribe');
  relay.cut();
  await publish(MISSED);

  // The bounds of the client's position: all that it has printed, and all that it can have read.
  let [lowest, highest] = [0, 0];
  for (const { name, at, complete: [least, most], abrupt } of CUTS) {
    const { passed, close } = await relay.truncate(at);
    const position = offsetsIn(passed)[0] - 1;
    const complete = offsetsIn(passed.slice(0, messageEnds(passed).at(-1) ?? 0)).length;
    assert.ok(lowest <= position && position <= highest, `resumed at ${position} before the cut ${name}`);
    assert.ok(least <= complete && complete <= most, `${complete} came before the cut ${name}`);
    highest = position + complete;
    assert.ok(highest < MISSED, `the replay had ended before the cut ${name}`);

    lowest = abrupt ? position : highest;
    if (!abrupt && complete > 0) await reached(highest);
    if (!abrupt) await publish(LIVE);
    close();
  }
  relay.restore();

  await publish(LIVE);
  await reached(top);
  await publish(LIVE);
  await reached(top);

  const expected = (n) => `publication ${n} ${JSON.stringify(payload(n))}`;
  const publications = printed('publication');
  publications.forEach((line, i) => assert.equal(line, expected(i + 1)));
  assert.equal(publications.length, top);
  const [first, ...later] = printed('subscribed');
  assert.equal(first, 'subscribed recovering=false recovered=false');
  assert.deepEqual(new Set(later), new Set(['subscribed recovering=true recovered=true']));
}
