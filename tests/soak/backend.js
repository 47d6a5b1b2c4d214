// @ts-check
// The backend behind the proxies. It allows everything, when it answers.
import { startBackend, verbatim } from '../support/js/backend.js';
import { unixTime } from '../support/js/index.js';
import { deck } from './run.js';

const shortly = () => ({ expire_at: unixTime(2) });

/** @type {Record<string, (body: any) => object>} */
const RESULTS = {
  connect: ({ data, channels }) => ({ user: data.user, channels, ...shortly() }),
  refresh: shortly,
  subscribe: shortly,
  sub_refresh: shortly,
  publish: () => ({}),
  rpc: ({ data }) => ({ data }),
};

/** @type {Record<string, (call: any, answer: () => void) => void>} */
const MISHAPS = {
  slow: (_, answer) => void setTimeout(answer, 200),
  'status 500': verbatim(500, 'out of order'),
  'hung up': ({ request }) => request.socket.destroy(),
  'never answered': () => {},
};

/** Sound answers for each round of the mishaps. */
const SOUND = 36;

/**
 * @param {import('../chaos/scope.js').Scope} scope
 * @param {import('./run.js').Run} run
 */
export async function startMoodyBackend(scope, run) {
  const backend = await startBackend(scope);
  const mishaps = Object.keys(MISHAPS);
  const nextMood = deck(run.dice('backend'), [...mishaps, ...Array(SOUND).fill('sound')]);
  run.require(mishaps.map((mishap) => `backend: ${mishap}`));

  for (const [event, result] of Object.entries(RESULTS)) {
    run.require([`proxy: ${event}`]);
    backend.on(event, (/** @type {any} */ call) => {
      backend.calls.length = 0;
      const answer = () => {
        run.count(`proxy: ${event}`);
        call.answer({ result: result(call.body) });
      };
      const mood = nextMood();
      if (mood === 'sound') return answer();
      run.count(`backend: ${mood}`);
      MISHAPS[mood](call, answer);
    });
  }
  return backend;
}
