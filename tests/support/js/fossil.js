// The receiving side of Fossil deltas, as strict as an SDK's.
import assert from 'node:assert/strict';

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~';

function checksum(bytes) {
  const padded = Buffer.concat([bytes, Buffer.alloc(3)]);
  let sum = 0;
  for (let i = 0; i < bytes.length; i += 4) sum = (sum + padded.readUInt32BE(i)) >>> 0;
  return sum;
}

/** What `delta` makes of `base`, or undefined where an SDK would reject it. */
export function applyDelta(base, delta) {
  let at = 0;
  /** A number, and the character that ends it. */
  const read = () => {
    for (let number = 0; ; ) {
      const character = String.fromCharCode(delta[at++]);
      if (!DIGITS.includes(character)) return [number, character];
      number = number * 64 + DIGITS.indexOf(character);
    }
  };

  const [length, endOfHeader] = read();
  if (endOfHeader !== '\n') return undefined;
  const parts = [];
  for (;;) {
    const [number, operation] = read();
    if (operation === '@') {
      const [offset, separator] = read();
      if (separator !== ',' || offset + number > base.length) return undefined;
      parts.push(base.subarray(offset, offset + number));
    } else if (operation === ':') {
      parts.push(delta.subarray(at, (at += number)));
    } else {
      const target = Buffer.concat(parts);
      const valid = operation === ';' && target.length === length && checksum(target) === number;
      return valid ? target : undefined;
    }
  }
}

/** The bytes that were sent for a publication's `data`, which a Client may have parsed. */
export function payloadBytes(data, format) {
  return Buffer.from(format === 'json' || Buffer.isBuffer(data) ? data : JSON.stringify(data));
}

/** The payloads of a delta subscription's publications, which must start with its first. */
export function rebuild(publications, format) {
  let base;
  return publications.map(({ data, delta }) => {
    if (format === 'json') assert.equal(typeof data, 'string');
    const bytes = payloadBytes(data, format);
    assert.ok(base || !delta, 'a delta came without a base');
    base = delta ? applyDelta(base, bytes) : bytes;
    assert.ok(base, 'the delta does not fit its base');
    return JSON.parse(base);
  });
}

/** A payload that differs little from the one with another `n`. */
export const revision = (n) => ({
  text: 'the quick brown fox jumps over the lazy dog. '.repeat(5),
  n,
});
