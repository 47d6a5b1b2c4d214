export { API_KEY, signToken, unixTime } from '../../../support/js/index.js';
export { FAILURES, HANG, REFUSALS, reply } from './backend.js';
export { conversation } from './conversation.js';
export { EMULATED, ONE_WAY, TWO_WAY, WEBSOCKET } from './links.js';
export { HISTORY, OPEN, RECOVERY, ROOM, STANDARD, namespaces } from './namespaces.js';
export { proxies, proxy } from './proxies.js';
