// The shared support, and that of the conversations. The names listed here replace shared ones.
export * from '../../../support/js/index.js';
export { FAILURES, HANG, REFUSALS, reply } from './backend.js';
export { EMULATED, TWO_WAY, WEBSOCKET } from './carriers.js';
export { conversation, setStage } from './conversation.js';
export { eachMode, fill, load, mapOf, nextRequest, remove, write } from './maps.js';
export { FOSSIL, HISTORY, OPEN, RECOVERY, ROOM, STANDARD, namespaces } from './namespaces.js';
export { codeOf } from './peer.js';
export { proxies } from './proxies.js';
export { CONFINED, PROGRAMS, launch, startUpOutcome } from './servers.js';
export { serveKeySets, signWith, soon } from './tokens.js';
export { headersOf } from './transcript.js';
