// The programs of the race: where each is, and how it is set up to do its best.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { HOST, executable } from '../server/program.js';
import { TOKEN_SECRET, writeConfig } from '../server/server.js';

/**
 * @typedef {'gyre' | 'floor' | 'centrifugo' | 'nats' | 'nchan'} ServerName
 *
 * @typedef {object} Tuning  For settings that are best in one scenario, and not in the others.
 * @property {boolean} [thrifty]  Least memory, instead of least CPU.
 * @property {boolean} [bulky]  For messages that are larger than the usual buffers.
 * @property {boolean} [plain]  Gyre without io_uring.
 *
 * @typedef {{ directory: string, port: number, tuning: Tuning }} Place
 *
 * @typedef {object} Server
 * @property {string} dialect  What gyre-bench speaks to it.
 * @property {(place: Place) => { args: string[], env?: Record<string, string> }} prepare
 * @property {(program: string, port: number) => string | Promise<string>} version
 */

export const BUILD = fileURLToPath(new URL('../../build', import.meta.url));

/** The variable that names each program, and what it is called in build/ if it is ours. */
const PROGRAMS = {
  gyre: ['GYRE_BIN', 'gyre'],
  generator: ['GYRE_BENCH_BIN', 'gyre-bench'],
  floor: ['GYRE_FLOOR_BIN', 'gyre-floor'],
  centrifugo: ['CENTRIFUGO_BIN', 'centrifugo'],
  nats: ['NATS_BIN', 'nats-server'],
  nchan: ['NGINX_BIN', 'nginx'],
};

/** @param {keyof PROGRAMS} name */
export function locate(name) {
  const [variable, file] = PROGRAMS[name];
  return executable(process.env[variable] || path.join(BUILD, file), `set ${variable}`);
}

/**
 * Tells two builds of one version apart.
 * @param {string} program
 */
export function fingerprint(program) {
  return createHash('sha256').update(readFileSync(program)).digest('hex').slice(0, 12);
}

/** @param {string} program */
function versionFlag(program) {
  return execFileSync(program, ['--version'], { encoding: 'utf8' }).trim();
}

/**
 * `go install` does not stamp a version, but it records the module's, and the compiler's.
 * @param {string} name
 * @returns {Server['version']}
 */
function goVersion(name) {
  return (program) => {
    const text = readFileSync(program, 'latin1');
    const module = /\nmod\t\S+\t(v\S+)/.exec(text)?.[1] ?? `build ${fingerprint(program)}`;
    const go = /Go buildinf:.{19}go([\d.]+)/s.exec(text)?.[1];
    return `${name} ${module}${go ? ` (Go ${go})` : ''}`;
  };
}

/**
 * Go collects garbage whenever the heap has grown by GOGC percent, which is 100 unless set. More
 * saves CPU, until it is spent on faulting in new pages instead.
 * @param {Tuning} tuning
 */
function goRuntime({ thrifty }) {
  return { GOGC: thrifty ? '10' : '400' };
}

/**
 * Copies the configuration `file` from beside this one to the trial's directory, filled in.
 * @param {string} file
 * @param {Place} place
 * @param {Record<string, string>} [more]
 */
function writeTemplate(file, { directory, port }, more) {
  /** @type {Record<string, string>} */
  const values = { PORT: String(port), SECRET: TOKEN_SECRET, ...more };
  const template = readFileSync(new URL(file, import.meta.url), 'utf8');
  const filled = template.replace(/@([A-Z]+)@/g, (_, name) => values[name]);
  writeFileSync(path.join(directory, file), filled);
  return file;
}

/** @type {Server} */
const gyre = {
  dialect: 'json',
  prepare({ directory, port, tuning }) {
    // It gets an address, the secrets and the permission to subscribe, and nothing else.
    const defaults = { 'log.level': undefined, 'client.ping_interval': undefined };
    const flags = tuning.plain ? ['--node.io_uring=false'] : [];
    return { args: [writeConfig(directory, defaults, port), ...flags] };
  },
  version: (program) => `${versionFlag(program)} (build ${fingerprint(program)})`,
};

/** @type {Server} */
const floor = {
  dialect: 'json',
  prepare: ({ port }) => ({ args: [String(port)] }),
  version: (program) => `gyre-floor (build ${fingerprint(program)})`,
};

/** @type {Server} */
const centrifugo = {
  dialect: 'json',
  // client.write_delay and client.max_messages_in_frame would help in a burst, but only the paid
  // edition has them.
  prepare({ directory, port, tuning }) {
    const config = {
      // On one saturated core, a write may wait its turn for longer than the default second.
      'websocket.write_timeout': '30s',
      // An idle connection then holds no write buffer. With small messages the pool costs CPU.
      'websocket.use_write_buffer_pool': tuning.thrifty || tuning.bulky,
      // Clients send only a few short commands. Otherwise each keeps the HTTP server's 4 KiB.
      'websocket.read_buffer_size': tuning.thrifty && 512,
      // A message of 16 KiB then fits in one buffer.
      'websocket.write_buffer_size': tuning.bulky && 32768,
    };
    return { args: [writeConfig(directory, config, port)], env: goRuntime(tuning) };
  },
  version: goVersion('Centrifugo'),
};

/** @type {Server} */
const nats = {
  dialect: 'nats',
  prepare: (place) => ({
    args: ['--config', writeTemplate('nats.conf', place)],
    env: goRuntime(place.tuning),
  }),
  version: goVersion('nats-server'),
};

/** @type {Server} */
const nchan = {
  dialect: 'nchan',
  prepare(place) {
    const module = process.env.NCHAN_MODULE;
    if (!module) throw new Error('set NCHAN_MODULE to the path of ngx_nchan_module.so');
    const values = {
      MODULE: path.resolve(module),
      // A subscriber keeps these for life. Small ones save a quarter, but a publisher outgrows them.
      POOLS: place.tuning.thrifty
        ? 'client_header_buffer_size 256; request_pool_size 512; connection_pool_size 128;'
        : '',
    };
    const file = writeTemplate('nginx.conf', place, values);
    return { args: ['-p', place.directory, '-c', file, '-e', 'stderr'] };
  },
  version: async (_, port) => (await fetch(`http://${HOST}:${port}/version`)).text(),
};

/** @type {Record<ServerName, Server>} */
export const SERVERS = { gyre, floor, centrifugo, nats, nchan };

/** @param {ServerName} server */
export function isPeer(server) {
  return server !== 'gyre' && server !== 'floor';
}
