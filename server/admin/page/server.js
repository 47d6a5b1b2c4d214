// Every call to the server. Addresses are relative, so the page works under any prefix.
import { loadSetting, saveSetting } from './storage.js';

/** A little longer than the server waits for the other nodes. */
export const TIMEOUT_MS = 15_000;

/** Fires `expired` when the server no longer accepts the token. */
export const session = new EventTarget();

const UNREACHABLE = 1;
const INTERNAL = 100;
export const UNKNOWN_NAMESPACE = 102;
export const BAD_REQUEST = 107;
export const NOT_AVAILABLE = 108;

/** @type {Record<number, string>} */
const EXPLANATIONS = {
  [UNREACHABLE]: 'The server cannot be reached.',
  [INTERNAL]: 'The server could not reach its engine or one of its nodes. Its log has the cause.',
  [UNKNOWN_NAMESPACE]: 'The server has no such namespace. That is the part before the colon.',
  [BAD_REQUEST]: 'The server refused this as a bad request. Its log has the cause.',
  111: 'This node has as many tails or traces open as it allows.',
  401: 'The session has ended.',
  413: 'This is larger than the server accepts.',
};

/** A failed call. Its message is shown to the user. */
export class CallError extends Error {
  /**
   * @param {{code: number, message?: string}} error The code is the API's, or else the HTTP status.
   * @param {number} retryAfter Seconds.
   */
  constructor({ code, message = '' }, retryAfter = 0) {
    const [, cause] = /: (.+)/.exec(message) ?? []; // As in "bad request: limit is too high".
    const explanation = EXPLANATIONS[code] ?? `The server answered with error ${code}.`;
    super(cause ? `The server answered: ${cause}.` : explanation);
    this.code = code;
    this.retryAfter = retryAfter;
  }

  /** Whether the server failed, rather than refused. The call may or may not have taken effect. */
  get isOutage() {
    return this.code === UNREACHABLE || this.code === INTERNAL;
  }
}

/**
 * Any other error, including a proxy's error page, means that the server was not reached.
 *
 * @param {unknown} error
 */
export const asCallError = (error) =>
  error instanceof CallError ? error : new CallError({ code: UNREACHABLE });

/**
 * @param {string} route
 * @param {RequestInit} options
 */
export async function request(route, options) {
  const token = loadSetting('token');
  const response = await fetch(`admin/${route}`, {
    // The first header proves to the server that the request is from its own origin.
    headers: { 'X-Requested-With': 'gyre', ...(token && { Authorization: `token ${token}` }) },
    cache: 'no-store',
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...options,
  });
  if (response.ok) return response;
  if (response.status === 401) session.dispatchEvent(new Event('expired'));
  if (response.status >= 502) throw new CallError({ code: UNREACHABLE });
  const answer = await response.json().catch(() => ({}));
  const retryAfter = Number(response.headers.get('Retry-After'));
  throw new CallError(answer.error ?? { code: response.status }, retryAfter);
}

/**
 * @param {string} route
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function requestJson(route, options = {}) {
  try {
    const answer = await (await request(route, options)).json();
    if (answer.error) throw new CallError(answer.error);
    return answer.result ?? answer;
  } catch (error) {
    throw asCallError(error);
  }
}

/** @returns {Promise<{authenticated: boolean, insecure: boolean}>} */
export const fetchInit = () => requestJson('init');

/** @param {string} password */
export async function signIn(password) {
  const body = new URLSearchParams({ password });
  const { token } = await requestJson('auth', { method: 'POST', body });
  saveSetting('token', token);
}

export const signOut = () => saveSetting('token', '');

/**
 * Calls a method of the server API.
 *
 * @param {string} method
 * @param {object | string} params A string is JSON, and is sent as it is.
 */
export function call(method, params = {}) {
  const json = typeof params === 'string' ? params : JSON.stringify(params);
  return requestJson('api', { method: 'POST', body: `{"method":"${method}","params":${json}}` });
}

/**
 * @param {'channels' | 'subscribers' | 'presence' | 'history' | 'entries' | 'kind' | 'block'} subject
 * @param {Record<string, string>} query
 */
export const view = (subject, query) => requestJson(`ui/${subject}?${new URLSearchParams(query)}`);

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
