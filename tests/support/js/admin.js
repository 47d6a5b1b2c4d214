// The admin routes, as a script uses them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { createInterface } from 'node:readline';
import { readProjectFile } from './files.js';
import { startServer } from './server.js';
import { Changes } from './waiting.js';

export const PASSWORD = 'the admin pass&word=é';
export const ADMIN = { enabled: true, password: PASSWORD, secret: 'the-admin-secret'.repeat(2) };
export const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };

/** tools/development.yaml with each blank filled by a valid secret, as ./dev run does. */
export function developmentYaml() {
  return readProjectFile('tools/development.yaml').replaceAll(/@[A-Z_]+@/g, 'ab'.repeat(32));
}

/** Tries to sign in. Options: `headers`, `prefix`, and `from`, a loopback address to send from. */
export function offer(server, password, { headers, prefix = '', from } = {}) {
  const body = `${new URLSearchParams({ password })}`;
  const options = { body, headers: { ...FORM, ...headers }, localAddress: from, agent: false };
  return server.request('POST', `${prefix}/admin/auth`, options);
}

/** The `text` of each publication that a tail has shown. */
export const texts = (tail) => tail.lines.flatMap((line) => line.publication?.data.text ?? []);

/** How many events a tail has shown, or has said that it skipped. */
export const eventCount = (tail) => tail.lines.reduce((sum, line) => sum + (line.skipped ?? 1), 0);

/** Starts a node that has the admin routes, and signs in: `{ server, admin }`. */
export async function startWithAdmin(t, config) {
  const server = await startServer(t, { admin: ADMIN, ...config });
  return { server, admin: await Admin.signIn(server) };
}

export class Admin {
  static async signIn(server) {
    const { status, body } = await offer(server, PASSWORD);
    assert.equal(status, 200);
    return new Admin(server, JSON.parse(body).token);
  }

  constructor(server, token) {
    this.server = server;
    this.headers = { Authorization: `token ${token}` };
  }

  get(subject, query) {
    const target = `/admin/ui/${subject}?${new URLSearchParams(query)}`;
    return this.server.request('GET', target, { headers: this.headers });
  }

  /** The parsed answer to a method of the server API. */
  async call(method, params) {
    const options = { headers: this.headers, body: JSON.stringify({ method, params }) };
    return JSON.parse((await this.server.request('POST', '/admin/api', options)).body);
  }

  /** The result, or else the error's code. */
  async view(subject, query) {
    const { result, error } = JSON.parse((await this.get(subject, query)).body);
    return result ?? error.code;
  }

  /** Opens a tail, as readLines() returns it. */
  tail(channel) {
    return this.stream('tail', { channel });
  }

  stream(subject, query) {
    const url = `${this.server.url}/admin/ui/${subject}?${new URLSearchParams(query)}`;
    return readLines(this.server.own(http.get(url, { headers: this.headers, agent: false })));
  }
}

/** A tail's or a trace's response. Its `lines` leave out the empty ones, which `beats` counts. */
export async function readLines(request) {
  const [response] = await once(request, 'response');
  assert.equal(response.statusCode, 200);
  const changes = new Changes();
  const stream = {
    response,
    lines: [],
    beats: 0,
    ended: false,
    until: (condition) => changes.until(condition, String(condition)),
    close: () => request.destroy(),
  };
  const reader = createInterface(response).on('error', () => {}); // Its end is seen below.
  reader.on('line', (line) => {
    if (line === '{}') stream.beats++;
    else stream.lines.push(JSON.parse(line));
    changes.notify();
  });
  response.on('close', () => {
    stream.ended = true;
    changes.notify();
  });
  return stream;
}
