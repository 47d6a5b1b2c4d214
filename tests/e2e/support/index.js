export { defer } from './cleanup.js';
export { Client, FORMATS } from './client.js';
export { Process } from './process.js';
export { Opcode, RawSocket, frame, handshake } from './raw_socket.js';
export { API_KEY, GYRE, runGyre, startServer, tempDir } from './server.js';
export { SECRET, signToken, unixTime } from './tokens.js';
export { DEADLINE_MS, until } from './waiting.js';
