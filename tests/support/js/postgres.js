// A real PostgreSQL for a test, and the outbox table in it.
import { spawn } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { giveToServer, postgresProgram, unprivileged } from '../../../tools/postgres.js';
import { defer } from './cleanup.js';
import { saveFiles } from './files.js';
import { reservePort } from './ports.js';
import { Process } from './process.js';
import { Changes } from './waiting.js';

/** SQL for a string, a number or null. Any other value becomes its JSON. */
export function literal(value) {
  if (value === null) return 'NULL';
  const text = typeof value === 'object' ? JSON.stringify(value) : String(value);
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * SQL that makes an outbox table, and with `notify` a trigger that notifies that channel.
 * @param {{ table?: string, payload?: string, notify?: string }} [options]
 */
export function outboxTable({ table = 'outbox', payload = 'jsonb', notify } = {}) {
  const trigger = `
    CREATE OR REPLACE FUNCTION notify_outbox() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN PERFORM pg_notify(TG_ARGV[0], NEW.partition::text); RETURN NULL; END $$;
    CREATE TRIGGER notify_outbox AFTER INSERT ON ${table}
      FOR EACH ROW EXECUTE FUNCTION notify_outbox(${literal(notify)});`;
  return `
    CREATE TABLE ${table} (id bigserial PRIMARY KEY, method text, payload ${payload},
      partition integer NOT NULL DEFAULT 0, created_at timestamptz NOT NULL DEFAULT now());
    ${notify ? trigger : ''}`;
}

/** SQL that inserts `rows`, each `{ method, payload, partition }`. The default is a publish in 0. */
export function insertRows(rows, table = 'outbox') {
  const values = rows.map(({ method = 'publish', payload, partition = 0 }) =>
    `(${literal(method)}, ${literal(payload)}, ${partition})`);
  return `INSERT INTO ${table} (method, payload, partition) VALUES ${values.join(', ')};`;
}

/** One connection, through psql. It ends at the first error. */
export class Session {
  #child;
  #output = '';
  #errors = '';
  #ended = false;
  #changes = new Changes();
  #last = Promise.resolve();

  /** @param {string} dsn */
  constructor(dsn) {
    const flags = ['--no-psqlrc', '--quiet', '--no-align', '--tuples-only', '--set=ON_ERROR_STOP=1'];
    this.#child = spawn(postgresProgram('psql'), [...flags, dsn], { env: { PGCLIENTENCODING: 'UTF8' } });
    this.#child.stdin.on('error', () => {}); // The query that is waiting reports the end.
    this.#child.stderr.setEncoding('utf8').on('data', (text) => (this.#errors += text));
    this.#child.stdout.setEncoding('utf8').on('data', (text) => {
      this.#output += text;
      this.#changes.notify();
    });
    this.#child.on('close', () => {
      this.#ended = true;
      this.#changes.notify();
    });
  }

  /**
   * Runs statements after those of earlier calls, and returns their rows: a line for each, with
   * `|` between the columns. Each commits by itself, unless a BEGIN comes first.
   * @param {string} sql
   * @returns {Promise<string>}
   */
  query(sql) {
    const end = '-- end of the result\n';
    this.#last = this.#last.then(async () => {
      this.#child.stdin.write(`${sql};\n\\echo '${end.trim()}'\n`);
      await this.#changes.until(() => this.#output.endsWith(end) || this.#ended, 'psql to answer');
      if (!this.#output.endsWith(end)) throw new Error(`psql failed: ${this.#errors}`);
      const rows = this.#output.slice(0, -end.length).trimEnd();
      this.#output = '';
      return rows;
    });
    return this.#last;
  }

  /** Rolls back a transaction that is open. */
  async close() {
    this.#child.kill();
    await this.#changes.until(() => this.#ended, 'psql to end');
  }
}

const endOfLog = ({ stderr }) => stderr.split('\n').slice(-30).join('\n');

/** One PostgreSQL server, which keeps its port and its data through restarts. */
export class PostgresServer {
  port;
  /** Undefined while it is stopped. */
  process;
  /** The superuser `gyre` has this password over TCP, and needs none on the Unix socket. */
  password = 'pg-password-0123456789';
  /** Holds the Unix socket and the data. */
  directory;

  #arguments;

  /**
   * Runs a server until test `t` ends. Options: `settings`, an object of server settings, among
   * which `fsync` is off by default; `tls`, as `{ server, authority }` of makeCertificate() pairs,
   * where `authority` is optional and makes it demand a client certificate of every TLS client.
   */
  static async start(t, { settings = {}, tls } = {}) {
    const server = new PostgresServer();
    server.port = await reservePort(t);
    server.directory = giveToServer(saveFiles('gyre-pg-'));
    defer(t, () => rmSync(server.directory, { recursive: true, force: true }));
    defer(t, () => server.kill());
    const save = (name, text) => {
      const file = path.join(server.directory, name);
      writeFileSync(file, text, { mode: 0o600 });
      return giveToServer(file);
    };

    const data = `--pgdata=${server.directory}/data`;
    const password = `--pwfile=${save('password', server.password)}`;
    const initdb = unprivileged('initdb', data, password, '--username=gyre', '--encoding=UTF8', '--no-locale', '--no-sync');
    const { status, stderr } = await new Process(initdb, { cwd: server.directory }).finished();
    if (status !== 0) throw new Error(`initdb ended with ${status}:\n${stderr}`);

    const all = {
      port: server.port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: server.directory,
      dynamic_shared_memory_type: 'mmap',
      fsync: 'off',
      hba_file: save('hba.conf', [
        'local all all trust',
        ...(tls?.authority ? ['hostssl all all all scram-sha-256 clientcert=verify-ca'] : []),
        'host all all all scram-sha-256',
      ].join('\n')),
      ...(tls && { ssl: 'on', ssl_cert_file: save('cert.pem', tls.server.cert), ssl_key_file: save('key.pem', tls.server.key) }),
      ...(tls?.authority && { ssl_ca_file: save('ca.pem', tls.authority.cert) }),
      ...settings,
    };
    server.#arguments = ['-D', `${server.directory}/data`, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
    await server.start();
    return server;
  }

  /** A URL for Gyre. `port` may be that of a Relay or a pooler, and `query` starts with `?`. */
  dsn({ database = 'postgres', user = 'gyre', password = this.password, port = this.port, query = '' } = {}) {
    return `postgresql://${user}:${password}@127.0.0.1:${port}/${database}${query}`;
  }

  /** A connection that stays open until test `t` ends, for a transaction or a lock. */
  session(t, database = 'postgres') {
    const session = new Session(this.#socketDsn(database));
    defer(t, () => session.close());
    return session;
  }

  /** Session.query() on a connection of its own. */
  async query(sql, database = 'postgres') {
    const session = new Session(this.#socketDsn(database));
    try {
      return await session.query(sql);
    } finally {
      await session.close();
    }
  }

  async start() {
    if (this.process) return;
    const started = new Process(unprivileged('postgres', ...this.#arguments), { cwd: this.directory });
    this.process = started;
    await started.until(() => started.stderr.includes('ready to accept'), 'PostgreSQL to start').catch((error) => {
      // If it has ended, the error has its log already.
      if (started.status === undefined) error.message += `:\n${endOfLog(started)}`;
      throw error;
    });
  }

  /** An orderly end, which rolls back the open transactions. */
  stop() {
    return this.#end('SIGINT');
  }

  /** A crash, after which the next start recovers from the write-ahead log. */
  kill() {
    return this.#end('SIGQUIT');
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  // Every backend holds the server's output open, so none is left once the Process has ended.
  async #end(signal) {
    const ending = this.process;
    if (!ending) return;
    const status = await ending.stop(signal);
    this.process = undefined;
    if (status !== 0) throw new Error(`PostgreSQL ended with ${status} after ${signal}:\n${endOfLog(ending)}`);
  }

  #socketDsn(database) {
    return `host=${this.directory} port=${this.port} user=gyre dbname=${database}`;
  }
}
