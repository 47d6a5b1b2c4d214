// @ts-check
// The backend behind the proxies. It allows everything, when it answers.
import { startBackend, unixTime, verbatim } from '../support/js/index.js';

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
const FAILURES = {
  slow: (_, answer) => void setTimeout(answer, 200),
  'status 500': verbatim(500, 'out of order'),
  'hung up': ({ request }) => request.socket.destroy(),
  'never answered': () => {},
};

/** Good answers for each round of the failures. */
const SUCCESSES = 36;

/**
 * @param {import('../support/js/index.js').Scope} scope
 * @param {import('./run.js').Run} run
 */
export async function startFlakyBackend(scope, run) {
  const backend = await startBackend(scope);
  const failures = Object.keys(FAILURES);
  const nextBehaviour = run.dice('backend').deck([...failures, ...Array(SUCCESSES).fill('good')]);
  run.require(failures.map((failure) => `backend: ${failure}`));

  for (const [event, result] of Object.entries(RESULTS)) {
    run.require([`proxy: ${event}`]);
    backend.on(event, (/** @type {any} */ call) => {
      backend.calls.length = 0;
      const answer = () => {
        run.count(`proxy: ${event}`);
        call.answer({ result: result(call.body) });
      };
      const behaviour = nextBehaviour();
      if (behaviour === 'good') return answer();
      run.count(`backend: ${behaviour}`);
      FAILURES[behaviour](call, answer);
    });
  }
  return backend;
}
