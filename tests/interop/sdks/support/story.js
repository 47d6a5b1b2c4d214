// The story that every SDK goes through.
//
// The client's part is a program, given the WebSocket URL, the token issuer's URL and a format. It
// connects as ann and subscribes, with a token for each, asking for deltas if its SDK can. On
// seeing itself join, it reads presence and history and publishes a greeting. From then on it only
// listens, until the server ends the connection. It prints each event and result as a line.
//
// playStory() is everybody else: the backend, another user and the network.
import {
  JOIN_LEAVE, RECOVERY, Relay, signToken, startServer, until,
} from '../../../support/js/index.js';
import { startIssuer } from './issuer.js';
import { Program } from './programs.js';

const CHANNEL = 'story';

/** Most of each of the backend's publications, so that deltas and compression have work to do. */
export const REFRAIN = 'and the wheel went round '.repeat(4).trim();

const verse = (n) => ({ n, text: `é ${REFRAIN}` });
const fromBackend = (n) => `${n} backend ${JSON.stringify(verse(n))}`;

/** What each program must print. Beside a user stands the `info` of each of their two tokens. */
export const TRANSCRIPT = [
  'connecting',
  'connected',
  'subscribed recovering=false recovered=false',
  'join ann {"token":"brief"} {"token":"brief"}',
  'presence ann {"token":"brief"} {"token":"brief"}, bob {"name":"Bob"} {"seat":2}',
  'stats clients=2 users=2',
  `history ${fromBackend(1)}`,
  'history 2 bob {"text":"Anybody?"}',
  'publication 3 ann {"text":"Grüße, 世界 🌍"}',
  // The tokens are refreshed, with no reconnect.
  `publication ${fromBackend(4)}`,
  // The link is cut.
  'connecting',
  'connected',
  'subscribed recovering=true recovered=true',
  `publication ${fromBackend(5)}`,
  `publication ${fromBackend(6)}`,
  `publication ${fromBackend(7)}`,
  'join ann {"token":"lasting"} {"token":"lasting"}',
  `publication ${fromBackend(8)}`,
  'unsubscribed 2000 server unsubscribe',
  'disconnected 3503 force disconnect',
];

function serverConfig({ compression = false, deltas = false }) {
  return {
    websocket: { compression },
    // Presence shows a refreshed token's info at its next update.
    client: { presence_update_interval: '1s' },
    channel: {
      without_namespace: {
        ...RECOVERY,
        ...JOIN_LEAVE,
        presence: true,
        allow_publish_for_subscriber: true,
        allow_presence_for_subscriber: true,
        allow_history_for_subscriber: true,
        ...(deltas && { allowed_delta_types: ['fossil'], delta_publish: true }),
      },
    },
  };
}

async function setTheScene(server) {
  await server.publish(CHANNEL, verse(1));
  const bob = await server.connect({ user: 'bob', claims: { info: { name: 'Bob' } } });
  const token = signToken({ sub: 'bob', channel: CHANNEL, info: { seat: 2 } });
  await bob.subscribe(CHANNEL, { token });
  await bob.publish(CHANNEL, { text: 'Anybody?' });
}

async function holdsLastingTokens(server) {
  const { presence } = await server.result('presence', { channel: CHANNEL });
  const ann = Object.values(presence).find(({ user }) => user === 'ann');
  return ann?.conn_info.token === 'lasting' && ann.chan_info.token === 'lasting';
}

/**
 * Plays the story with `command` as the client. Options: `compression`, `deltas`.
 * Returns the `lines` that the client printed, and the bytes it was sent as `downstream`.
 */
export async function playStory(t, command, format, options) {
  const server = await startServer(t, serverConfig(options));
  const relay = await Relay.start(t, server.port, { record: true });
  const issuer = await startIssuer(t, 'ann', CHANNEL);
  await setTheScene(server);

  const endpoint = `ws://${relay.address}/connection/websocket`;
  const ann = new Program(t, [...command, endpoint, issuer.url, format]);
  await ann.printed('publication 3');

  issuer.issueLastingTokens();
  await until(() => holdsLastingTokens(server), 'both tokens to be refreshed');
  await server.publish(CHANNEL, verse(4));
  await ann.printed('publication 4');

  relay.cut();
  await ann.printed('connecting', 2);
  await server.publishAll(CHANNEL, [5, 6, 7].map(verse));
  relay.restore();
  await ann.printed('join', 2);
  await server.publish(CHANNEL, verse(8));
  await ann.printed('publication 8');

  await server.result('unsubscribe', { user: 'ann', channel: CHANNEL });
  await ann.printed('unsubscribed');
  await server.result('disconnect', { user: 'ann' });
  return { lines: await ann.finished(), downstream: relay.downstream };
}
