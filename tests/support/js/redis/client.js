// As much of RESP2 as tests need to inspect and control a Redis server.
import net from 'node:net';
import { DEADLINE_MS } from '../waiting.js';

/** An error reply, as opposed to a failure of the connection. */
export class RedisError extends Error {}

/** A command as Redis reads it. An argument may be a Buffer. */
export function encode(command) {
  const parts = [`*${command.length}\r\n`];
  for (const argument of command) {
    const bytes = Buffer.isBuffer(argument) ? argument : Buffer.from(String(argument));
    parts.push(`$${bytes.length}\r\n`, bytes, '\r\n');
  }
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}

/** `count` values from `start` on, as `{ value, end }`; undefined if some have yet to arrive. */
function decodeMany(bytes, start, count, encoding) {
  const many = { value: [], end: start };
  while (many.value.length < count) {
    const one = decode(bytes, many.end, encoding);
    if (!one) return undefined;
    many.value.push(one.value);
    many.end = one.end;
  }
  return many;
}

/** The value at `start`, as `{ value, end }`; undefined if some of it has yet to arrive. */
export function decode(bytes, start, encoding) {
  const lineEnd = bytes.indexOf('\r\n', start);
  if (lineEnd < 0) return undefined;
  const type = String.fromCharCode(bytes[start]);
  const line = bytes.toString('utf8', start + 1, lineEnd);
  const number = Number(line);
  const end = lineEnd + 2;
  if (type === '+') return { value: line, end };
  if (type === '-') return { value: new RedisError(line), end };
  if (type === ':') return { value: number, end };
  if (number < 0) return { value: null, end };
  if (type === '*') return decodeMany(bytes, end, number, encoding);
  if (bytes.length < end + number + 2) return undefined;
  return { value: bytes.toString(encoding, end, end + number), end: end + number + 2 };
}

/**
 * Sends `commands` on a connection of their own, and returns their replies. Throws the first that
 * is an error. `target` is as for net.connect(). An argument may be a Buffer.
 */
export async function converse(target, commands, encoding = 'utf8') {
  const socket = net.connect(target);
  socket.setTimeout(DEADLINE_MS, () => socket.destroy(new Error('no answer from Redis')));
  socket.write(Buffer.concat(commands.map(encode)));
  let received = Buffer.alloc(0);
  for await (const bytes of socket) {
    received = Buffer.concat([received, bytes]);
    const replies = decodeMany(received, 0, commands.length, encoding)?.value;
    const error = replies?.find((reply) => reply instanceof RedisError);
    if (error) throw error;
    if (replies) return replies;
  }
  throw new Error('Redis closed the connection');
}

/** An object from a reply that lists names and values in turn. */
export function fields(reply) {
  const names = reply.filter((_, i) => i % 2 === 0);
  return Object.fromEntries(names.map((name, i) => [name, reply[2 * i + 1]]));
}
