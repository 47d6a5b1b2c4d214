// What a connection and a delivery cost over each transport, beside Centrifugo.
import { besideCentrifugo, format } from '../comparison.js';
import { residentBytes } from '../machine.js';
import { WITH_TLS } from '../server.js';
import { compressedWebSocket, sse, webSocket } from '../transports.js';

const SUBSCRIBERS = 5000;
const PUBLICATIONS_PER_SECOND = 5;
const CHANNELS = ['news'];

const COMPRESSION = {
  'websocket.compression': true,
  // Lets Centrifugo compress a broadcast once, as Gyre always does.
  'websocket.compression_prepared_message_cache_size': 1 << 20,
};

const CASES = [
  { name: 'WebSocket', transport: webSocket, config: {} },
  { name: 'WebSocket over TLS', transport: webSocket, config: WITH_TLS },
  { name: 'WebSocket, compressed', transport: compressedWebSocket, config: COMPRESSION },
  { name: 'SSE', transport: sse, config: { 'sse.enabled': true } },
];

/** @type {import('../comparison.js').Scenario} */
export function transports({ scaled, seconds }) {
  const subscribers = scaled(SUBSCRIBERS);
  return CASES.map(({ name, transport, config }) => ({
    title: `${name}, ${format(subscribers)} subscribers`,
    figures: [
      { key: 'cpu', label: 'CPU per delivery, ns', maxRatio: 1 },
      { key: 'memory', label: 'bytes per idle connection', maxRatio: 0.5 },
    ],
    contenders: besideCentrifugo(config, async (trial) => {
      const empty = residentBytes(trial.pid);
      await trial.connect(subscribers, () => CHANNELS, transport);
      // Buffers that a connection keeps from its first message are part of its cost.
      await trial.reach(CHANNELS);
      const memory = ((await trial.restingBytes()) - empty) / subscribers;
      return {
        memory,
        cpu: await trial.cpuPerDelivery(CHANNELS, PUBLICATIONS_PER_SECOND, seconds),
      };
    }),
  }));
}
