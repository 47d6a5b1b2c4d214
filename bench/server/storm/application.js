// The application behind the connect proxy: it lets everybody in, slowly, and counts its calls.
import { once } from 'node:events';
import http from 'node:http';
import { HOST } from '../program.js';

const server = http.createServer({ keepAliveTimeout: 0 }).unref();
const seen = { calls: 0, mostAtOnce: 0, totalMs: 0 };
let underWay = 0;

/**
 * Returns the endpoint. A call counts until it is answered, even if its caller has given up.
 * @param {number} delayMs
 */
export async function listen(delayMs) {
  server.on('request', (request, response) => {
    const start = performance.now();
    seen.mostAtOnce = Math.max(seen.mostAtOnce, ++underWay);
    let body = '';
    const answer = () => {
      --underWay;
      ++seen.calls;
      seen.totalMs += performance.now() - start;
      const { user } = JSON.parse(body).data;
      response.end(JSON.stringify({ result: { user, data: { welcome: user } } }));
    };
    request.on('data', (chunk) => (body += chunk)).on('end', () => setTimeout(answer, delayMs));
  });
  await once(server.listen(0, HOST), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  return `http://${HOST}:${port}/connect`;
}

export function report() {
  const { calls, mostAtOnce, totalMs } = seen;
  return { calls, mostAtOnce, answerMs: totalMs / calls };
}
