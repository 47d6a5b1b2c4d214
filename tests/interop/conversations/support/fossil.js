const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~';

function checksum(bytes) {
  const padded = Buffer.concat([bytes, Buffer.alloc(3)]);
  let sum = 0;
  for (let at = 0; at < bytes.length; at += 4) sum = (sum + padded.readUInt32BE(at)) >>> 0;
  return sum;
}

/** What a Fossil delta makes of `base`; undefined where an SDK would reject it. */
export function applyDelta(base, delta) {
  let at = 0;
  const next = () => String.fromCharCode(delta[at++]);
  const number = () => {
    let value = 0;
    while (DIGITS.includes(String.fromCharCode(delta[at]))) {
      value = value * 64 + DIGITS.indexOf(next());
    }
    return value;
  };

  const length = number();
  if (next() !== '\n') return undefined;
  const parts = [];
  for (;;) {
    const [count, instruction] = [number(), next()];
    if (instruction === '@') {
      const offset = number();
      if (next() !== ',' || offset + count > base.length) return undefined;
      parts.push(base.subarray(offset, offset + count));
    } else if (instruction === ':') {
      parts.push(delta.subarray(at, (at += count)));
    } else {
      const target = Buffer.concat(parts);
      const sound = instruction === ';' && target.length === length && checksum(target) === count;
      return sound ? target : undefined;
    }
  }
}
