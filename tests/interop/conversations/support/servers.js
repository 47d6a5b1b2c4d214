// Starts Centrifugo or Gyre, both in the same way and from the same configuration file.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import {
  API_KEY, DEADLINE_MS, GYRE, SECRET, Server, configFile, inProject, until,
} from '../../../support/js/index.js';

const INSTALLED = inProject('build/centrifugo/v6.9.1/centrifugo');

export const PROGRAMS = {
  centrifugo: path.resolve(process.env.CENTRIFUGO_BIN ?? INSTALLED),
  gyre: GYRE,
};

/** Whatever a conversation configures, nothing listens or reports beyond this machine. */
export const CONFINED = {
  CENTRIFUGO_HTTP_SERVER_ADDRESS: '127.0.0.1',
  CENTRIFUGO_USAGE_STATS_DISABLED: 'true',
};

const BASE_CONFIG = {
  'http_api.key': API_KEY,
  'client.token.hmac_secret_key': SECRET,
  'client.stale_close_delay': `${DEADLINE_MS}ms`,
  'websocket.write_timeout': `${DEADLINE_MS}ms`,
};

/** `{ 'a.b': 1 }` as `{ a: { b: 1 } }`. */
function nest(options) {
  const root = {};
  for (const [key, value] of Object.entries(options)) {
    const names = key.split('.');
    const last = names.pop();
    names.reduce((section, name) => (section[name] ??= {}), root)[last] = value;
  }
  return root;
}

function target(link) {
  try {
    return readlinkSync(link);
  } catch {
    return undefined; // Closed since it was listed.
  }
}

/** Centrifugo does not say which port it was given for 0, so the kernel is asked. */
function listeningPort(pid) {
  const LISTEN = '0A';
  const open = readdirSync(`/proc/${pid}/fd`).map((fd) => target(`/proc/${pid}/fd/${fd}`));
  for (const line of readFileSync(`/proc/${pid}/net/tcp`, 'utf8').split('\n')) {
    const { 1: address, 3: state, 9: inode } = line.trim().split(/\s+/);
    if (state === LISTEN && open.includes(`socket:[${inode}]`)) {
      return parseInt(address.split(':')[1], 16);
    }
  }
  return undefined;
}

/**
 * Runs `program` until it listens or ends, and returns the Server, whose `port` is undefined if it
 * has ended. One that listened must exit with 0 when test `t` stops it.
 */
export async function launch(t, program, { args = [], files, env } = {}) {
  const confined = { ...env, ...CONFINED, CENTRIFUGO_HTTP_SERVER_PORT: '0' };
  const server = new Server(t, [program, ...args], { files, env: confined });
  await until(() => {
    try {
      server.port = listeningPort(server.process.pid);
    } catch (error) {
      if (!['ENOENT', 'ESRCH', 'EACCES'].includes(error.code)) throw error; // It is ending.
    }
    return server.port || server.process.status !== undefined;
  }, `${program} to listen`);
  if (!server.port) server.expectedStatus = server.process.status;
  return server;
}

/** How launch() turns out: 'listens', or the exit status. */
export async function startUpOutcome({ t, program }, options) {
  const { port, process } = await launch(t, program, options);
  return port ? 'listens' : process.status;
}

/** Starts `program` with `config`, whose keys are dotted paths, merged into BASE_CONFIG. */
export async function startProgram(t, program, config) {
  const files = configFile(nest({ ...BASE_CONFIG, ...config }));
  const server = await launch(t, program, { files });
  const { status, stdout, stderr } = server.process;
  assert.ok(server.port, `${program} ended with ${status}:\n${stdout}${stderr}`);
  return server;
}
