import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { defer } from '../cleanup.js';
import { tempDir } from '../files.js';
import { reservePort } from '../ports.js';
import { BrokerProcess, Process } from '../process.js';
import { Relay } from '../relay.js';
import { until } from '../waiting.js';
import { RedisError, converse } from './client.js';

/** Valkey's server will do as well. */
const PROGRAM = process.env.GYRE_REDIS_SERVER ?? 'redis-server';

/** The account that tests and the servers themselves use, whatever rights Gyre is given. */
export const ADMIN = { user: 'admin', password: 'admin-password' };

const ALL_RIGHTS = '~* &* +@all';

function accounts({ user, password, rights = ALL_RIGHTS }) {
  const lines = [`user ${ADMIN.user} on >${ADMIN.password} ${ALL_RIGHTS}`];
  if (user) lines.push('user default off');
  if (password) {
    lines.push(`user ${user ?? 'default'} on ${JSON.stringify(`>${password}`)} ${rights}`);
  }
  return lines;
}

function listener(port, tls) {
  if (!tls) return [`port ${port}`];
  return [
    'port 0',
    `tls-port ${port}`,
    'tls-cert-file cert.pem',
    'tls-key-file key.pem',
    'tls-ca-cert-file ca.pem',
    `tls-auth-clients ${tls.client ? 'yes' : 'no'}`,
    'tls-replication yes',
    'tls-cluster yes',
  ];
}

/** One Redis process, which keeps its port and its directory through restarts. */
export class RedisServer extends BrokerProcess {
  /** The path of its Unix socket, which never has TLS. */
  socket;

  #directory;
  #arguments;

  /**
   * Runs a server until test `t` ends. Options: `password`, with which `user` and `rights` make an
   * ACL user; `tls`, as from redisTls(); `settings`, more lines of configuration; `sentinel`.
   */
  static async start(t, { tls, settings = [], sentinel = false, ...access } = {}) {
    const server = new RedisServer();
    server.port = await reservePort(t);
    server.#directory = tempDir(t, tls && {
      'cert.pem': tls.server.cert,
      'key.pem': tls.server.key,
      'ca.pem': tls.authority.cert,
    });
    server.socket = path.join(server.#directory, 'redis.sock');
    const file = path.join(server.#directory, 'redis.conf');
    const forData = [
      'save ""',
      'repl-diskless-sync-delay 0',
      `masteruser ${ADMIN.user}`,
      `masterauth ${ADMIN.password}`,
    ];
    writeFileSync(file, [
      'bind 127.0.0.1',
      `unixsocket ${server.socket}`,
      ...listener(server.port, tls),
      ...accounts(access),
      ...(sentinel ? [] : forData),
      ...settings,
    ].join('\n'));
    server.#arguments = sentinel ? [file, '--sentinel'] : [file];
    defer(t, () => server.kill());
    await server.start();
    return server;
  }

  /** The replies to `commands`, which share a connection. Throws a RedisError for an error. */
  async callAll(commands, encoding) {
    const login = ['AUTH', ADMIN.user, ADMIN.password];
    const send = () => converse({ path: this.socket }, [login, ...commands], encoding);
    // A sentinel that changes a server's role also drops its clients, with their commands unread.
    const resend = (error) => (error instanceof RedisError ? Promise.reject(error) : send());
    return (await send().catch(resend)).slice(1);
  }

  async call(...command) {
    return (await this.callAll([command]))[0];
  }

  /** The fields of a section of INFO. */
  async info(section) {
    const lines = (await this.call('INFO', section)).matchAll(/^([^#:\r\n]+):(.*)$/gm);
    return Object.fromEntries([...lines].map(([, name, value]) => [name, value]));
  }

  /** Starts it again, from its last snapshot unless `empty`. */
  async start({ empty = false } = {}) {
    if (this.process) return;
    if (empty) rmSync(path.join(this.#directory, 'dump.rdb'), { force: true });
    const started = new Process([PROGRAM, ...this.#arguments], { cwd: this.#directory });
    this.process = started;
    await until(() => {
      if (started.status === undefined) return this.call('PING').catch(() => false);
      const output = started.stdout + started.stderr;
      throw new Error(`${PROGRAM} ended with ${started.status}:\n${output}`);
    }, `${PROGRAM} to answer`);
  }

  snapshot() {
    return this.call('SAVE');
  }

  /** An orderly end, which loses nothing. */
  async stop() {
    if (!this.process) return;
    this.thaw();
    // It answers by closing the connection.
    await this.call('SHUTDOWN', 'SAVE', 'NOW').catch(() => {});
    await this.process.exited();
    this.process = undefined;
  }

  async restart({ empty = false } = {}) {
    await (empty ? this.kill() : this.stop());
    await this.start({ empty });
  }

  /** Closes the connections that are subscribed to something. */
  dropSubscribers() {
    return this.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
  }

  /** A Relay to this server, whose faults touch only pub/sub connections. Not for TLS. */
  pubsubRelay(t) {
    return Relay.start(t, this.port, { only: /\nsubscribe\r/i });
  }

  /** Waits until it is a replica of `master`, and has all that the master has now. */
  async caughtUpWith(master) {
    await until(async () => {
      const { master_port: port, master_link_status: link } = await this.info('replication');
      return Number(port) === master.port && link === 'up';
    }, 'the replica to connect');
    const written = Number((await master.info('replication')).master_repl_offset);
    const copied = async () => Number((await this.info('replication')).slave_repl_offset);
    await until(async () => (await copied()) >= written, 'the replica to catch up');
  }
}
