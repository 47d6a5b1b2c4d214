// Starts a server: where each program is, and how it is set up to do its best.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import * as consumers from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Postgres } from './postgres.js';
import { HOST, Program, executable, freePort } from './program.js';

/**
 * @typedef {import('../scenarios/index.js').Config} Config
 * @typedef {import('../scenarios/index.js').Load} Load
 * @typedef {import('../scenarios/index.js').Tuning} Tuning
 * @typedef {import('../scenarios/index.js').ServerName} ServerName
 *
 * @typedef {object} Instance
 * @property {string} directory
 * @property {number} port
 * @property {Tuning} tuning
 * @property {Config} config
 * @property {boolean} tls  Its directory then holds cert.pem and key.pem.
 * @property {number} [pingSeconds]
 *
 * @typedef {object} Server
 * @property {string} dialect  What gyre-bench speaks to it.
 * @property {(instance: Instance) => { args: string[], env?: Record<string, string> }} prepare
 * @property {(program: string, instance: Instance) => string | Promise<string>} version
 *
 * @typedef {object} RunningServer
 * @property {Program} program
 * @property {number} port
 * @property {Postgres} [postgres]
 * @property {Load} flags  The flags that lead gyre-bench to it.
 * @property {() => string | Promise<string>} version
 */

export const API_KEY = randomBytes(16).toString('hex');
export const TOKEN_SECRET = randomBytes(32).toString('hex');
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
function goRuntime({ leastMemory }) {
  return { GOGC: leastMemory ? '10' : '400' };
}

/**
 * Copies the configuration `file` from beside this one to the instance's directory, filled in.
 * @param {string} file
 * @param {Instance} instance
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

/**
 * Writes the configuration file of Gyre or Centrifugo, and returns the flag that names it. The
 * server gets an address, the secrets and the permission to subscribe, and then `config`.
 * @param {Instance} instance
 */
function writeConfig({ directory, port, config, tls, pingSeconds }) {
  const options = {
    'http_server.address': HOST,
    'http_server.port': port,
    'usage_stats.disabled': true,
    'http_api.key': API_KEY,
    'client.token.hmac_secret_key': TOKEN_SECRET,
    'channel.without_namespace.allow_subscribe_for_client': true,
    ...(tls && { 'http_server.tls': { enabled: true, cert_pem: 'cert.pem', key_pem: 'key.pem' } }),
    ...config,
    ...(pingSeconds && {
      'client.ping_interval': `${pingSeconds}s`,
      // It has to end before the next ping.
      'client.pong_timeout': `${0.9 * pingSeconds}s`,
    }),
  };
  /** @type {Record<string, any>} */
  const root = {};
  for (const [key, value] of Object.entries(options)) {
    const names = key.split('.');
    const section = names.slice(0, -1).reduce((outer, name) => (outer[name] ??= {}), root);
    section[names[names.length - 1]] = value;
  }
  writeFileSync(path.join(directory, 'config.json'), JSON.stringify(root));
  return '--config=config.json';
}

/** @type {Record<ServerName, Server>} */
export const SERVERS = {
  gyre: {
    dialect: 'json',
    prepare: (instance) => ({ args: [writeConfig(instance)] }),
    version: (program) => `${versionFlag(program)} (build ${fingerprint(program)})`,
  },
  floor: {
    dialect: 'json',
    prepare: ({ port, pingSeconds }) => ({
      args: (pingSeconds ? [port, 1000 * pingSeconds] : [port]).map(String),
    }),
    version: (program) => `gyre-floor (build ${fingerprint(program)})`,
  },
  centrifugo: {
    dialect: 'json',
    // client.write_delay and client.max_messages_in_frame would help in a burst, but only the paid
    // edition has them.
    prepare(instance) {
      const { tuning } = instance;
      const config = {
        'log.level': 'error',
        'client.ping_interval': '24h',
        // On one saturated core, a write may wait its turn for longer than the default second.
        'websocket.write_timeout': '30s',
        // An idle connection then holds no write buffer. With small messages the pool costs CPU.
        'websocket.use_write_buffer_pool': tuning.leastMemory || tuning.largeMessages,
        // Clients send only a few short commands. Otherwise each keeps the HTTP server's 4 KiB.
        'websocket.read_buffer_size': tuning.leastMemory && 512,
        // A message of 16 KiB then fits in one buffer.
        'websocket.write_buffer_size': tuning.largeMessages && 32768,
        // It can then compress a broadcast once, as Gyre always does.
        'websocket.compression_prepared_message_cache_size':
          instance.config['websocket.compression'] && 1 << 20,
        ...instance.config,
      };
      return { args: [writeConfig({ ...instance, config })], env: goRuntime(tuning) };
    },
    version: goVersion('Centrifugo'),
  },
  nats: {
    dialect: 'nats',
    prepare(instance) {
      const values = {
        // By default a handshake may wait only 2 s for its turn.
        TLS: instance.tls ? 'tls { cert_file: "cert.pem", key_file: "key.pem", timeout: 60 }' : 'no_tls: true',
        // Two minutes is its default.
        PING: String(instance.pingSeconds ?? 120),
      };
      const file = writeTemplate('nats.conf', instance, values);
      return { args: ['--config', file], env: goRuntime(instance.tuning) };
    },
    version: goVersion('nats-server'),
  },
  nchan: {
    dialect: 'nchan',
    prepare(instance) {
      const module = process.env.NCHAN_MODULE;
      if (!module) throw new Error('set NCHAN_MODULE to the path of ngx_nchan_module.so');
      const values = {
        MODULE: path.resolve(module),
        SSL: instance.tls ? 'ssl' : '',
        CERTIFICATE: instance.tls ? 'ssl_certificate cert.pem; ssl_certificate_key key.pem;' : '',
        PING: String(instance.pingSeconds ?? 0),
        // A subscriber keeps these for life. Small ones save a quarter, but a publisher outgrows them.
        POOLS: instance.tuning.leastMemory
          ? 'client_header_buffer_size 256; request_pool_size 512; connection_pool_size 128;'
          : '',
      };
      const file = writeTemplate('nginx.conf', instance, values);
      return { args: ['-p', instance.directory, '-c', file, '-e', 'stderr'] };
    },
    async version(_, { directory, port, tls }) {
      const ca = tls ? readFileSync(path.join(directory, 'cert.pem')) : undefined;
      const request = (tls ? https : http).get({ host: HOST, port, path: '/version', ca, agent: false });
      const [response] = await once(request, 'response');
      return consumers.text(response);
    },
  },
};

/**
 * Writes a self-signed cert.pem and its key.pem to `cwd`.
 * @param {string} cwd
 * @param {'ec' | 'rsa'} keyType
 */
function writeCertificate(cwd, keyType) {
  const key = keyType === 'rsa' ? 'rsa:2048' : 'ec -pkeyopt ec_paramgen_curve:P-256';
  const command = `req -x509 -newkey ${key} -nodes -days 2
    -keyout key.pem -out cert.pem -subj /CN=localhost -addext subjectAltName=IP:${HOST}`;
  execFileSync('openssl', command.split(/\s+/), { cwd, stdio: 'pipe' });
}

/**
 * Gives `work` a fresh server, with whatever it depends on. Fails if a program ends meanwhile.
 * @template Value
 * @param {import('../scenarios/index.js').Contender} contender
 * @param {import('./machine.js').Cores} cores
 * @param {(server: RunningServer) => Promise<Value>} work
 */
export async function withServer(contender, cores, work) {
  const { server: name, program: file = locate(name), tuning = {}, launcher = [] } = contender;
  const program = new Program();
  const redis = contender.redis && new Program();
  const postgres = contender.outbox ? new Postgres() : undefined;
  const { directory } = program;
  const config = { ...contender.config };
  /** @type {Load} */
  const flags = {};
  try {
    if (contender.tls) {
      writeCertificate(directory, contender.tls);
      Object.assign(flags, { tls: true, 'ca-file': path.join(directory, 'cert.pem') });
    }
    if (contender.connectProxy) {
      const port = (flags['backend-port'] = await freePort());
      config['client.proxy.connect'] = { enabled: true, endpoint: `http://${HOST}:${port}/connect` };
    }
    if (redis && contender.redis) {
      const port = await freePort();
      const command = ['redis-server', '--bind', HOST, '--port', String(port), '--save', ''];
      await redis.start(command, cores[contender.redis], port);
      Object.assign(config, { 'engine.type': 'redis', 'engine.redis.address': `${HOST}:${port}` });
    }
    if (postgres) {
      await postgres.start(cores.load);
      config.consumers = [postgres.consumer];
    }

    const port = await freePort();
    const { tls, pingSeconds } = contender;
    const instance = { directory, port, tuning, config, tls: Boolean(tls), pingSeconds };
    const { args, env } = SERVERS[name].prepare(instance);
    const core = contender.twoCores ? cores.pair : cores.server;
    await program.start([...launcher, file, ...args], core, port, { ...env, ...contender.env });
    Object.assign(flags, { port, pid: redis ? `${program.pid},${redis.pid}` : program.pid });

    const value = await work({ program, port, postgres, flags, version: () => SERVERS[name].version(file, instance) });
    if (program.crash) throw program.crash;
    return value;
  } catch (error) {
    throw program.crash ?? redis?.crash ?? postgres?.program.crash ?? error;
  } finally {
    await program.stop();
    await redis?.stop();
    await postgres?.stop();
  }
}
