// A fresh server for one trial. Gyre and Centrifugo are started alike, from the same options.
import { execFileSync } from 'node:child_process';
import { createHmac, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import tls from 'node:tls';
import { HOST, Program, freePort } from './program.js';

/** @typedef {Record<string, unknown>} Config  Options by their dotted paths. */

export const API_KEY = randomBytes(16).toString('hex');
export const HISTORY_SIZE = 100;
export const TOKEN_SECRET = randomBytes(32).toString('hex');

/** @type {Config} */
const BASE_CONFIG = {
  'http_server.address': HOST,
  'usage_stats.disabled': true,
  'log.level': 'error',
  'http_api.key': API_KEY,
  'client.token.hmac_secret_key': TOKEN_SECRET,
  // No ping falls inside a measurement.
  'client.ping_interval': '24h',
  'channel.without_namespace.allow_subscribe_for_client': true,
};

/** @type {Config} */
export const WITH_TLS = {
  'http_server.tls.enabled': true,
  'http_server.tls.cert_pem': 'cert.pem',
  'http_server.tls.key_pem': 'key.pem',
};

const RSA_KEY_FILE = 'rsa-key.pem';

/** @type {Config} */
export const WITH_RSA_TLS = { ...WITH_TLS, 'http_server.tls.key_pem': RSA_KEY_FILE };

/** @type {Config} */
export const WITH_RECOVERY = {
  'channel.without_namespace.history_size': HISTORY_SIZE,
  'channel.without_namespace.history_ttl': '300s',
  'channel.without_namespace.force_recovery': true,
};

/** @param {string} user */
export function signToken(user) {
  const parts = [{ alg: 'HS256', typ: 'JWT' }, { sub: user }];
  const body = parts
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${body}.${createHmac('sha256', TOKEN_SECRET).update(body).digest('base64url')}`;
}

/** @param {Config} config */
function nest(config) {
  /** @type {Record<string, any>} */
  const root = {};
  for (const [key, value] of Object.entries(config)) {
    const names = key.split('.');
    const section = names.slice(0, -1).reduce((outer, name) => (outer[name] ??= {}), root);
    section[names[names.length - 1]] = value;
  }
  return root;
}

/**
 * Writes the configuration file of Gyre or Centrifugo, and returns the flag that names it.
 * @param {string} directory
 * @param {Config} config  An option that is undefined keeps the server's default.
 * @param {number} port
 */
export function writeConfig(directory, config, port) {
  const options = nest({ ...BASE_CONFIG, ...config, 'http_server.port': port });
  writeFileSync(path.join(directory, 'config.json'), JSON.stringify(options));
  return '--config=config.json';
}

/**
 * Writes cert.pem and its key, and returns a context that trusts them.
 * @param {string} cwd
 * @param {unknown} keyFile  Its name says whether the key is RSA.
 */
function makeCertificate(cwd, keyFile) {
  const key = keyFile === RSA_KEY_FILE ? 'rsa:2048' : 'ec -pkeyopt ec_paramgen_curve:P-256';
  const command = `req -x509 -newkey ${key} -nodes -days 2
    -keyout ${keyFile} -out cert.pem -subj /CN=localhost -addext subjectAltName=IP:${HOST}`;
  execFileSync('openssl', command.split(/\s+/), { cwd, stdio: 'pipe' });
  return tls.createSecureContext({
    ca: readFileSync(path.join(cwd, 'cert.pem')),
    minVersion: 'TLSv1.3',
    // Left to choose, the two servers settle on different ciphers.
    ciphers: 'TLS_AES_128_GCM_SHA256',
  });
}

/** Owns the program, and every socket opened to it. */
export class Server {
  #program = new Program();
  #secureContext;
  /** @type {Set<net.Socket>} */
  #sockets = new Set();

  /**
   * @param {string} program
   * @param {Config} config
   * @param {string} core
   */
  static async start(program, config, core) {
    const server = new Server(config, await freePort());
    const flag = writeConfig(server.#program.directory, config, server.port);
    await server.#program.start([program, flag], core, server.port);
    return server;
  }

  /**
   * @param {Config} config
   * @param {number} port
   */
  constructor(config, port) {
    const { directory } = this.#program;
    this.port = port;
    if (!config['http_server.tls.enabled']) return;
    this.#secureContext = makeCertificate(directory, config['http_server.tls.key_pem']);
    this.certificateFile = path.join(directory, 'cert.pem');
  }

  get pid() {
    return this.#program.pid;
  }

  /**
   * A new connection, over TLS if the server speaks it.
   * @param {() => void} onClose  Called if it is the server that closes it.
   */
  dial(onClose) {
    const address = { host: HOST, port: this.port };
    const secureContext = this.#secureContext;
    const socket = secureContext
      ? tls.connect({ ...address, secureContext })
      : net.connect(address);
    this.#sockets.add(socket);
    return socket.setNoDelay().on('close', () => {
      if (this.#sockets.delete(socket)) onClose();
    });
  }

  /** @param {net.Socket} socket */
  hangUp(socket) {
    this.#sockets.delete(socket);
    socket.on('error', () => {});
    // A reset leaves no port waiting, which the next thousands of connections would need.
    if (this.#secureContext) socket.destroy();
    else socket.resetAndDestroy();
  }

  async stop() {
    for (const socket of this.#sockets) this.hangUp(socket);
    await this.#program.stop();
  }
}
