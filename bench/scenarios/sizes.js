// What a large input costs: beside one a tenth of its size, and beside one that a limit refuses.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { GYRE, crowd } from './common.js';
import { COUNT, CROWD_CPU, ELAPSED, GROWTH, STALL } from './figures.js';

const SETUP = {
  launcher: ['prlimit', `--data=${1 << 30}`],
  namespace: { allow_tags_filter: true },
  config: { 'channel.max_publication_size': 64 << 20 },
  load: { settle: 0 },
};

/**
 * @param {string} title
 * @param {'request' | 'message'} kind
 * @param {number} large  Ten times a large size in real use.
 * @param {number} excessive  Past the limit.
 * @param {(size: number) => string} makeInput
 * @returns {import('./index.js').Scenario}
 */
function sized(title, kind, large, excessive, makeInput) {
  const sizes = new Map([large, large / 10, excessive].map((size) => [COUNT(size), size]));
  return {
    title,
    ...crowd(kind, SETUP),
    contenders: [...sizes].map(([name, size]) => ({ ...GYRE, name, noRatio: size === excessive })),
    measure: (start, load, { contender }) =>
      start(async ({ server, generate }) => {
        const input = path.join(server.program.directory, 'input');
        const send = (/** @type {number} */ size) => {
          writeFileSync(input, makeInput(size));
          return generate({ input });
        };
        // The first input of its kind pays for loading the code that handles it.
        await send(1);
        // With --against, the other build has the name of its program.
        const size = sizes.get(contender.name) ?? large;
        const sample = await send(size === excessive ? size : Math.ceil(size * Number(load.scale)));
        if (Boolean(sample.accepted) === (size !== excessive)) return sample;
        throw new Error(`the input was ${sample.accepted ? 'accepted' : 'refused'}`);
      }),
    figures: [CROWD_CPU, GROWTH, ELAPSED, STALL],
    note: 'The last row is past the limit. CPU includes the probe: 0.5 ms, and 5% of the elapsed time.',
  };
}

/**
 * @param {string} method
 * @param {string} body
 */
const post = (method, body, headers = '') =>
  `POST /api/${method} HTTP/1.1\r\n${headers}Content-Length: ${body.length}\r\n\r\n${body}`;

const publish = (/** @type {string} */ data, headers = '') =>
  post('publish', `{"channel":"news","data":${data}}`, headers);
const channels = (/** @type {number} */ count) => Array.from({ length: count }, (_, i) => `room-${i}`);
const lines = (/** @type {object[]} */ commands) =>
  commands.map((command, i) => JSON.stringify({ id: i + 2, ...command })).join('\n');

/** @param {number} depth */
function filter(depth) {
  /** @type {object} */
  let node = { key: 'kind', cmp: 'eq', val: 'news' };
  for (let level = 1; level < depth; ++level) node = { op: 'not', nodes: [node] };
  return node;
}

/** @type {import('./index.js').Group} */
export const SIZES = {
  'sizes/body': sized('Bytes in a body', 'request', 10 << 20, 100 << 20, (size) =>
    publish(`"${'x'.repeat(size)}"`),
  ),
  'sizes/header': sized('Bytes in a header', 'request', 40_000, 10 << 20, (size) =>
    publish('1', `Cookie: ${'x'.repeat(size)}\r\n`),
  ),
  'sizes/depth': sized('Depth of JSON', 'request', 10_000, 10_000_000, (size) =>
    publish('['.repeat(size) + ']'.repeat(size)),
  ),
  'sizes/batch': sized('Commands in a batch', 'request', 100_000, 1_000_000, (size) => {
    const commands = channels(size).map((channel) => ({ publish: { channel, data: 1 } }));
    return post('batch', JSON.stringify({ commands }));
  }),
  'sizes/broadcast': sized('Channels in a broadcast', 'request', 1_000_000, 4_000_000, (size) =>
    post('broadcast', JSON.stringify({ channels: channels(size), data: 1 })),
  ),
  'sizes/message': sized('Commands in a message', 'message', 1000, 100_000, (size) =>
    lines(channels(size).map((channel) => ({ unsubscribe: { channel } }))),
  ),
  'sizes/filter': sized('Depth of a filter', 'message', 60, 1000, (size) =>
    lines([{ subscribe: { channel: 'crowd:news', tf: filter(size) } }]),
  ),
};
