// What most tests need. The rest loads a large library or needs another program, and is imported
// by name: bench.js, browser.js, events.js, nats.js, nginx.js, postgres.js, prometheus.js,
// replay.js, sdk.js and redis/.
export * from './admin.js';
export * from './backend.js';
export * from './cases.js';
export * from './certificates.js';
export * from './cleanup.js';
export * from './client.js';
export * from './cluster.js';
export * from './dice.js';
export * from './event_stream.js';
export * from './files.js';
export * from './fossil.js';
export * from './grants.js';
export * from './listener.js';
export * from './maps.js';
export * from './metrics.js';
export * from './one_way_client.js';
export * from './options.js';
export * from './ports.js';
export * from './process.js';
export * from './proxies.js';
export * from './queries.js';
export * from './raw_socket.js';
export * from './relay.js';
export * from './reloading.js';
export * from './server.js';
export * from './shared_poll.js';
export * from './tokens.js';
export * from './transports.js';
export * from './waiting.js';
