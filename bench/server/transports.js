// The client's end of each transport, with no more work per message than reading it takes.
import { once } from 'node:events';
import http from 'node:http';
import zlib from 'node:zlib';
import { HOST } from './program.js';

/**
 * @typedef {import('node:net').Socket} Socket
 * @typedef {(lines: string) => void} Handler  Takes JSON messages, one a line.
 * @typedef {(reason: string) => void} OnClose  Without one, a close frame ends the run.
 * @typedef {(socket: Socket, first: string, receive: Handler, onClose?: OnClose) =>
 *   Promise<Handler>} Transport
 *   Opens on `socket` with the `first` commands, and gives the way to send more.
 */

const FINAL_TEXT = 0x81;
const FINAL = 0x80;
const COMPRESSED = 0x40;
const OPCODE = 0x0f;
const CLOSE = 0x08;
const MASKED = 0x80;

/**
 * The mask is zero, which spares the generator the masking and the server nothing.
 * @param {string} text  ASCII.
 */
function textFrame(text) {
  const { length } = text;
  const bytes = (/** @type {number[]} */ ...shifts) => shifts.map((by) => (length >> by) & 0xff);
  const long = length >> 16 ? [127, 0, 0, 0, 0, ...bytes(24, 16, 8, 0)] : [126, ...bytes(8, 0)];
  const size = length < 126 ? [length] : long;
  size[0] |= MASKED;
  return Buffer.from(String.fromCharCode(FINAL_TEXT, ...size, 0, 0, 0, 0) + text, 'latin1');
}

/**
 * The first frame, if all of it is there.
 * @param {Buffer} bytes
 */
function frameIn(bytes) {
  const short = bytes[1];
  const start = short === 127 ? 10 : short === 126 ? 4 : 2;
  if (bytes.length < start) return undefined;
  const end =
    start + (start === 2 ? short : start === 4 ? bytes.readUInt16BE(2) : bytes.readUInt32BE(6));
  return bytes.length < end
    ? undefined
    : { flags: bytes[0], body: bytes.subarray(start, end), end };
}

/** @type {{ deflated: Buffer, text: string }} */
let lastInflated = { deflated: Buffer.alloc(0), text: '' };

/**
 * A broadcast reaches thousands of subscribers as the same bytes, which are inflated once.
 * @param {Buffer} deflated
 */
function inflate(deflated) {
  if (!deflated.equals(lastInflated.deflated)) {
    const text = zlib.inflateRawSync(deflated, { finishFlush: zlib.constants.Z_SYNC_FLUSH });
    lastInflated = { deflated, text: text.toString() };
  }
  return lastInflated.text;
}

/** @type {OnClose} */
function endTheRun(reason) {
  throw new Error(`the server closed with ${reason}`);
}

/**
 * @param {boolean} compression  Whether every publication has to come compressed.
 * @param {Handler} receive
 * @param {OnClose} onClose
 */
function frameReader(compression, receive, onClose) {
  /** @type {Buffer} */
  let unread = Buffer.alloc(0);
  /** @type {Buffer[]} */
  let fragments = [];
  let compressed = false;

  return (/** @type {Buffer} */ chunk) => {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    for (let frame; (frame = frameIn(unread)); unread = unread.subarray(frame.end)) {
      const { flags, body } = frame;
      if ((flags & OPCODE) === CLOSE) return onClose(`${body.readUInt16BE()} ${body.subarray(2)}`);
      if (fragments.push(body) === 1) compressed = (flags & COMPRESSED) !== 0;
      if (!(flags & FINAL)) continue;

      const message = fragments.length === 1 ? body : Buffer.concat(fragments);
      fragments = [];
      if (compression && !compressed && message.includes('"pub"')) {
        throw new Error('a publication came uncompressed');
      }
      receive(compressed ? inflate(message) : message.toString());
    }
  };
}

/**
 * @param {boolean} compression
 * @returns {Transport}
 */
function webSocketTransport(compression) {
  const request = [
    'GET /connection/websocket HTTP/1.1',
    `Host: ${HOST}`,
    'Connection: Upgrade',
    'Upgrade: websocket',
    'Sec-WebSocket-Version: 13',
    `Sec-WebSocket-Key: ${Buffer.alloc(16).toString('base64')}`,
    ...(compression
      ? ['Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits']
      : []),
    '\r\n',
  ].join('\r\n');

  return async (socket, first, receive, onClose = endTheRun) => {
    socket.write(request);
    let head = '';
    while (!head.includes('\r\n\r\n')) head += (await once(socket, 'data'))[0];
    if (!head.startsWith('HTTP/1.1 101')) throw new Error(`the upgrade was refused: ${head}`);

    socket.on('data', frameReader(compression, receive, onClose));
    socket.write(textFrame(first));
    return (lines) => socket.write(textFrame(lines));
  };
}

export const webSocket = webSocketTransport(false);
export const compressedWebSocket = webSocketTransport(true);

/** @type {Transport} */
export async function sse(socket, first, receive) {
  const request = http.request({
    method: 'POST',
    host: HOST,
    path: '/connection/sse',
    headers: { Connection: 'keep-alive' },
    createConnection: () => socket,
  });
  const [response] = await once(request.on('error', () => {}).end(first), 'response');
  if (response.statusCode !== 200) throw new Error(`SSE was refused with ${response.statusCode}`);

  let unread = '';
  response.setEncoding('utf8').on('data', (/** @type {string} */ chunk) => {
    const events = (unread + chunk).split('\n\n');
    unread = events.pop() ?? '';
    for (const event of events) receive(event.trimStart().slice('data: '.length));
  });
  return () => {
    throw new Error('over SSE the generator sends only the commands that open the stream');
  };
}
