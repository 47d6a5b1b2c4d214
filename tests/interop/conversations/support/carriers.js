// A carrier is a transport with its format. Conversations name the ones that they are played over.

export const CARRIERS = {
  json: { transport: 'websocket', format: 'json' },
  protobuf: { transport: 'websocket', format: 'protobuf' },
  deflate: { transport: 'websocket', format: 'json', compressed: true },
  sse: { transport: 'sse', format: 'json' },
  http_stream: { transport: 'http_stream', format: 'json' },
  http_stream_protobuf: { transport: 'http_stream', format: 'protobuf' },
  uni_websocket: { transport: 'uni_websocket', format: 'json' },
  uni_sse: { transport: 'uni_sse', format: 'json' },
  uni_http_stream: { transport: 'uni_http_stream', format: 'json' },
};

export const WEBSOCKET = ['json', 'protobuf'];
export const EMULATED = ['sse', 'http_stream', 'http_stream_protobuf'];
export const TWO_WAY = [...WEBSOCKET, 'deflate', ...EMULATED];

/** The options that switch a carrier on. */
export function configFor(carrier) {
  const { transport, compressed } = CARRIERS[carrier];
  if (compressed) return { 'websocket.compression': true };
  return transport === 'websocket' ? {} : { [`${transport}.enabled`]: true };
}
