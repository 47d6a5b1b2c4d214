// The receiving side of Fossil deltas, as strict as an SDK's.
import assert from 'node:assert/strict';

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~';

function checksum(bytes) {
  const padded = Buffer.concat([bytes, Buffer.alloc(3)]);
  let sum = 0;
  for (let i = 0; i < bytes.length; i += 4) sum = (sum + padded.readUInt32BE(i)) >>> 0;
  return sum;
}

function applyDelta(base, delta) {
  let at = 0;
  /** A number, and the character that ends it. */
  const read = () => {
    for (let number = 0; ; ) {
      const character = String.fromCharCode(delta[at++]);
      if (!DIGITS.includes(character)) return [number, character];
      number = number * 64 + DIGITS.indexOf(character);
    }
  };

  const [length] = read();
  const parts = [];
  for (;;) {
    const [number, operation] = read();
    if (operation === '@') {
      const [offset] = read();
      parts.push(base.subarray(offset, offset + number));
    } else if (operation === ':') {
      parts.push(delta.subarray(at, (at += number)));
    } else {
      const target = Buffer.concat(parts);
      const actual = [operation, target.length, checksum(target)];
      assert.deepEqual(actual, [';', length, number], 'the delta does not fit its base');
      return target;
    }
  }
}

/** The payloads of a delta subscription's publications, from its first, as a Client has them. */
export function rebuild(publications, format) {
  let base;
  return publications.map(({ data, delta }) => {
    if (format === 'json') assert.equal(typeof data, 'string');
    const parsed = format === 'protobuf' && !Buffer.isBuffer(data);
    const bytes = Buffer.from(parsed ? JSON.stringify(data) : data);
    assert.ok(base || !delta, 'a delta came without a base');
    base = delta ? applyDelta(base, bytes) : bytes;
    return JSON.parse(base);
  });
}

/** A payload that differs little from the one with another `n`. */
export const revision = (n) => ({
  text: 'the quick brown fox jumps over the lazy dog. '.repeat(5),
  n,
});
