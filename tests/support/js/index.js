export { THREADS, checkCases, range } from './cases.js';
export { closeServer, defer } from './cleanup.js';
export { Client, FORMATS } from './client.js';
export { HISTORY, JOIN_LEAVE, NO_PINGS, OPEN, RECOVERY, openChannels } from './options.js';
export { Process } from './process.js';
export { Opcode, RawSocket, frame, handshake } from './raw_socket.js';
export { API_KEY, GYRE, runGyre, startServer, tempDir } from './server.js';
export { SECRET, signToken, unixTime } from './tokens.js';
export { DEADLINE_MS, LEEWAY_S, takesAtLeast, until } from './waiting.js';
