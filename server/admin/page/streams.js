// Reads a tail or a trace. It uses a WebSocket, because over HTTP/1.1 a browser opens only six
// connections to a server for all its tabs, and WebSockets do not count among them.
import { TIMEOUT_MS, request } from './server.js';
import { loadSetting } from './storage.js';

/**
 * Resolves when the WebSocket has closed, to whether it had opened.
 *
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(text: string) => void} onText
 * @returns {Promise<boolean>}
 */
function readWebSocket(route, signal, onText) {
  const url = new URL(`admin/${route}`, location.href).href.replace(/^http/, 'ws');
  const socket = new WebSocket(url, ['gyre-admin', loadSetting('token')].filter(Boolean));
  let opened = false;
  socket.addEventListener('open', () => ((opened = true), onText('')), { signal });
  socket.addEventListener('message', ({ data }) => onText(`${data}\n`), { signal });
  return new Promise((resolve, reject) => {
    socket.addEventListener('close', () => resolve(opened));
    signal.addEventListener('abort', () => (socket.close(), reject(signal.reason)));
  });
}

/**
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(text: string) => void} onText
 */
async function readResponse(route, signal, onText) {
  const { body } = await request(route, { signal });
  onText('');
  await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: onText }));
}

/**
 * Passes on a stream's lines, in batches as they come, until it ends. The first batch is empty, and
 * means that the stream is open. The server writes at least every two seconds, which may also give
 * an empty batch, so a long silence ends the stream.
 *
 * @param {'tail' | 'trace'} subject
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @param {(lines: any[]) => void} onLines
 */
export async function readStream(subject, query, signal, onLines) {
  const route = `ui/${subject}?${new URLSearchParams(query)}`;
  const over = new AbortController();
  const either = AbortSignal.any([signal, over.signal]);
  const watch = () => setTimeout(() => over.abort(), TIMEOUT_MS);
  let watchdog = watch();
  let rest = '';

  /** @param {string} text */
  function onText(text) {
    clearTimeout(watchdog);
    watchdog = watch();
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    onLines(lines.filter((line) => line !== '{}').map((line) => JSON.parse(line)));
  }

  try {
    // A browser does not say why a WebSocket was refused. A plain request gets the server's error,
    // or the stream itself if the cause is a proxy that does not pass WebSockets.
    if (!(await readWebSocket(route, either, onText))) await readResponse(route, either, onText);
  } finally {
    clearTimeout(watchdog);
    over.abort();
  }
}
