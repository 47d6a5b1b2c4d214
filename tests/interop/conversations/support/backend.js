// A conversation's backend: it answers as the script says, and records each call for comparison.
import { startBackend } from '../../../support/js/index.js';

/** Headers that describe the connection and the framing, not the request. */
const TRANSFER_HEADERS = ['host', 'content-length', 'transfer-encoding', 'connection'];

/** A known difference (differences/proxies.js) that would otherwise show in every call. */
const KNOWN = { 'user-agent': /^(Go-http-client\/|gyre$)/, 'accept-encoding': /^gzip$/, referer: /^http:/ };

const isCompared = ([name, values]) =>
  !TRANSFER_HEADERS.includes(name) && !KNOWN[name]?.test(values);

/** An answer given as HTTP. */
export const reply = (status, body = '', headers = {}) => ({ http: { status, body, headers } });
export const HANG = { http: 'hang' };
const RESET = { http: 'reset' };

/** The ways in which a call fails. A hang is not among them: it takes a short `timeout`. */
export const FAILURES = [
  ...[201, 204, 304, 400, 403, 500].map((status) => reply(status, '{"result":{}}')),
  ...['', ' ', 'hello', '[]', '1', '{"result":', '{"result":[]}'].map((body) => reply(200, body)),
  { error: 'no' },
  { error: { code: '1000' } },
  { disconnect: { code: -1 } },
  RESET,
];

/** The ways in which a backend says no. */
export const REFUSALS = [
  { error: { code: 1000, message: 'custom' } },
  { error: { code: 400, message: 'é "later"', temporary: true } },
  ...[103, 109, 111, 70000].map((code) => ({ error: { code } })),
  { disconnect: { code: 4000, reason: 'come back' } },
  { disconnect: { code: 4501 } },
  { disconnect: { code: 3503, reason: 'built in' } },
  { result: {}, error: { code: 1001 } },
  { result: {}, error: { code: 1001 }, disconnect: { code: 4502 } },
  { result: null, error: { code: 1002 }, disconnect: null },
];

/**
 * The shared Backend, with two more members:
 * - `answer`: a JSON body, an answer from above, or an (async) function of the call that gives one.
 * - `events`: the calls since the last step ended, in the form in which they are compared.
 */
export async function startRecordingBackend(t) {
  const backend = Object.assign(await startBackend(t), { answer: { result: {} }, events: [] });
  return backend.otherwise((call) => {
    serve(backend, call).catch(() => call.response.destroy());
  });
}

async function serve(backend, call) {
  const { path, text, body, request, response } = call;
  body.channels?.sort(); // Their order is not defined.
  const headers = Object.fromEntries(Object.entries(request.headersDistinct).filter(isCompared));
  backend.events.push({ method: request.method, path, headers, body: text && body });

  const answer = typeof backend.answer === 'function' ? await backend.answer(call) : backend.answer;
  if (answer === HANG) return;
  if (answer === RESET) return void request.socket.resetAndDestroy();
  const { http } = answer.http ? answer : reply(200, JSON.stringify(answer));
  response.writeHead(http.status, http.headers).end(http.body);
}
