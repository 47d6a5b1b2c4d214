// Gyre's settings, from the environment or ./config.yaml, and its server API.
import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';

const API_TIMEOUT_MS = 30_000;

const config = existsSync('config.yaml') ? parse(readFileSync('config.yaml', 'utf8')) : {};

/** @type {(variable: string, inFile: unknown) => string} */
function setting(variable, inFile) {
  const value = process.env[variable] || inFile;
  if (value) return String(value);
  console.error(`Start Gyre with ./dev run, which writes config.yaml, or set ${variable}.`);
  process.exit(1);
}

export const tokenSecret = setting('GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY', config?.client?.token?.hmac_secret_key);
export const eventsSecret = setting('GYRE_EVENTS_SECRET', config?.events?.secret);
export const port = setting('GYRE_HTTP_SERVER_PORT', config?.http_server?.port || 8000);
const apiKey = setting('GYRE_HTTP_API_KEY', config?.http_api?.key);

/** @type {(method: string, params: object) => Promise<any>} */
export async function call(method, params) {
  const response = await fetch(`http://127.0.0.1:${port}/api/${method}`, {
    method: 'POST',
    headers: { 'X-API-Key': apiKey, 'X-Centrifugo-Error-Mode': 'transport' },
    body: JSON.stringify(params),
    signal: AbortSignal.timeout(API_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`Gyre answered ${method} with ${response.status} ${await response.text()}`);
  return (await response.json()).result;
}
