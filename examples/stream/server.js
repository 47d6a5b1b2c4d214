// Publishes each answer to a channel of its own, and tells the asker where to read it.
import { createHmac, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';

const { http_server, http_api, client } = parse(readFileSync('config.yaml', 'utf8'));
const gyre = `http://127.0.0.1:${http_server.port}`;
const port = Number(process.env.PORT ?? 3001);

/** Put your language model here. @param {string} question */
async function* generate(question) {
  const filler = [1, 2, 3, 4, 5, 6].map((n) => `This is sentence ${n} of 6, and a reload loses nothing.`);
  for (const word of ['You asked:', question, ...filler].join(' ').split(/(?= )/)) {
    if (word === ' fail') throw new Error('The model was asked to fail.');
    yield sleep(100, word);
  }
}

/** @type {(channel: string, data: string, tags?: object) => Promise<void>} */
async function publish(channel, data, tags) {
  const headers = { 'X-API-Key': http_api.key, 'X-Centrifugo-Error-Mode': 'transport' };
  const body = JSON.stringify({ channel, data, tags });
  const response = await fetch(`${gyre}/api/publish`, { method: 'POST', headers, body });
  if (!response.ok) throw new Error(`Gyre answered ${response.status} ${await response.text()}`);
}

/** @type {(channel: string, question: string) => Promise<void>} */
async function answer(channel, question) {
  try {
    for await (const word of generate(question)) await publish(channel, word);
    await publish(channel, '', { $event: 'done', $final: 'true' });
  } catch (error) {
    console.error(error);
    await publish(channel, '', { $event: 'failed', $final: 'true' });
  }
}

/** A JWT that opens this channel and no other, for ten minutes. @param {string} channel */
function tokenFor(channel) {
  const claims = { channels: [channel], exp: Math.floor(Date.now() / 1000) + 600 };
  const signed = [{ alg: 'HS256' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${createHmac('sha256', client.token.hmac_secret_key).update(signed).digest('base64url')}`;
}

createServer(({ method, url = '' }, response) => {
  if (method === 'POST' && url.startsWith('/ask?')) {
    const channel = `answer:${randomUUID()}`;
    answer(channel, new URLSearchParams(url.slice(5)).get('question') ?? '').catch(console.error);
    return response.end(`${gyre}/connection/uni_sse?channel=${channel}&from=start&token=${tokenFor(channel)}`);
  }
  const [file, type] = url === '/page.js' ? ['page.js', 'text/javascript'] : ['index.html', 'text/html'];
  response.setHeader('Content-Type', type).end(readFileSync(new URL(`public/${file}`, import.meta.url)));
}).listen(port, '127.0.0.1', () => console.log(`Open http://localhost:${port}`));
