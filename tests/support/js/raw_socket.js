// HTTP and WebSocket byte by byte, for what no client library will send.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Changes } from './waiting.js';

export const Opcode = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 };

const MASK = Buffer.from([0x37, 0xfa, 0x21, 0x3d]);

/** A client's frame. `length` is the declared length, for frames that lie about it. */
export function frame(opcode, payload = '', { fin = true, rsv = 0, masked = true, length } = {}) {
  const body = Buffer.from(payload);
  const declared = BigInt(length ?? body.length);
  const [marker, width] =
    declared < 126n ? [Number(declared), 0] : declared < 65536n ? [126, 2] : [127, 8];
  const extended = Buffer.alloc(8);
  extended.writeBigUInt64BE(declared);
  return Buffer.concat([
    Buffer.from([(fin ? 0x80 : 0) | (rsv << 4) | opcode, (masked ? 0x80 : 0) | marker]),
    extended.subarray(8 - width),
    ...(masked ? [MASK, body.map((byte, i) => byte ^ MASK[i % 4])] : [body]),
  ]);
}

export const closeFrame = (code, reason = '') =>
  frame(Opcode.close, Buffer.concat([Buffer.from([code >> 8, code & 0xff]), Buffer.from(reason)]));

/** Bytes from hexadecimal digits, which may have spaces between them. */
export const hex = (digits) => Buffer.from(digits.replaceAll(' ', ''), 'hex');

/** An upgrade request. `headers` adds to the usual ones, or removes one with null. */
export function handshake({ method = 'GET', path = '/connection/websocket', headers } = {}) {
  const lines = Object.entries({
    Host: 'localhost',
    Connection: 'Upgrade',
    Upgrade: 'websocket',
    'Sec-WebSocket-Version': '13',
    'Sec-WebSocket-Key': 'dGhlIHNhbXBsZSBub25jZQ==',
    ...headers,
  }).flatMap(([name, value]) => (value === null ? [] : `${name}: ${value}\r\n`));
  return `${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`;
}

export const rawGet = (path) => `GET ${path} HTTP/1.1\r\nHost: gyre\r\n\r\n`;

/** A TCP or TLS connection. `socket.pause()` makes it a reader that has stopped reading. */
export class RawSocket {
  ended = false;
  #input = Buffer.alloc(0);
  #changes = new Changes();

  constructor(socket) {
    this.socket = socket;
    socket.on('data', (bytes) => {
      this.#input = Buffer.concat([this.#input, bytes]);
      this.#changes.notify();
    });
    socket.on('error', (error) => (this.error = error));
    socket.on('close', () => {
      this.ended = true;
      this.#changes.notify();
    });
  }

  write(bytes) {
    this.socket.write(bytes);
  }

  /** Writes one byte at a time, slowly enough that the server mostly reads them so. */
  async trickle(bytes) {
    for (const byte of Buffer.from(bytes)) {
      this.write(Buffer.of(byte));
      await sleep(1);
    }
  }

  async read(count) {
    await this.#until(() => this.#input.length >= count, `${count} bytes`);
    const bytes = this.#input.subarray(0, count);
    this.#input = this.#input.subarray(count);
    return bytes;
  }

  /** Waits for the server to end the connection, and returns the bytes not yet read. */
  async readToEnd() {
    await this.#changes.until(() => this.ended, 'the connection to end');
    return this.read(this.#input.length);
  }

  /** One HTTP response: `{ version, status, headers, body }`. Set `head` if no body follows. */
  async readResponse({ head = false } = {}) {
    const [version, code] = (await this.#readLine()).split(' ');
    const status = Number(code);
    const headers = {};
    for (let line; (line = await this.#readLine()); ) {
      const [, name, value] = line.match(/^([^:]+):\s*(.*)$/);
      headers[name.toLowerCase()] = value;
    }
    const bodiless = head || status < 200 || status === 204;
    const body = bodiless ? '' : (await this.#readBody(headers)).toString();
    return { version, status, headers, body };
  }

  /** Makes this a WebSocket, with the options of handshake(). Returns the 101. */
  async upgrade(options) {
    this.write(handshake(options));
    const response = await this.readResponse();
    assert.equal(response.status, 101);
    return response;
  }

  /** One of the server's frames: `{ fin, opcode, payload }`, and `compressed` if it is. */
  async readFrame() {
    const [first, second] = await this.read(2);
    assert.equal(second & 0x80, 0, 'a server must not mask its frames');
    let length = second;
    if (second === 126) length = (await this.read(2)).readUInt16BE();
    if (second === 127) length = Number((await this.read(8)).readBigUInt64BE());
    const payload = await this.read(length);
    const compressed = first & 0x40 ? { compressed: true } : {};
    return { fin: (first & 0x80) !== 0, opcode: first & 0x0f, payload, ...compressed };
  }

  /** Skips to the server's close frame and returns its `{ code, reason }`. */
  async readClose() {
    for (;;) {
      const { opcode, payload } = await this.readFrame();
      if (opcode !== Opcode.close) continue;
      const code = payload.length >= 2 ? payload.readUInt16BE() : undefined;
      return { code, reason: payload.subarray(2).toString() };
    }
  }

  destroy() {
    this.socket.destroy();
  }

  #until(condition, what) {
    return this.#changes.until(() => {
      if (condition()) return true;
      if (!this.ended) return false;
      throw new Error(`the connection ended (${this.error?.code ?? 'EOF'}) before ${what}`);
    }, what);
  }

  async #readLine() {
    await this.#until(() => this.#input.includes('\r\n'), 'a line');
    return (await this.read(this.#input.indexOf('\r\n') + 2)).toString().slice(0, -2);
  }

  async #readBody(headers) {
    if ('content-length' in headers) return this.read(Number(headers['content-length']));
    if (headers['transfer-encoding'] !== 'chunked') return this.readToEnd();
    const chunks = [];
    do {
      chunks.push(await this.read(parseInt(await this.#readLine(), 16)));
      await this.#readLine();
    } while (chunks.at(-1).length > 0);
    return Buffer.concat(chunks);
  }
}
