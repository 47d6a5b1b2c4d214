// A fresh PostgreSQL with an outbox table, and one connection to it. Its settings are the defaults,
// so every commit waits for the disk.
import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { giveToServer, postgresProgram, unprivileged } from '../../tools/postgres.js';
import { HOST, Program, freePort, until } from './program.js';

const SCHEMA = `
  CREATE TABLE outbox (id bigserial PRIMARY KEY, method text NOT NULL, payload jsonb NOT NULL,
    partition integer NOT NULL DEFAULT 0);
  CREATE INDEX ON outbox (partition, id);
  CREATE FUNCTION notify_outbox() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM pg_notify('outbox', NEW.partition::text); RETURN NULL; END $$;
  CREATE TRIGGER notify_outbox AFTER INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION notify_outbox()`;

export class Postgres {
  program = new Program();
  #dsn = '';
  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #psql;
  /** @type {AsyncIterator<string> | undefined} */
  #lines;
  #errors = '';

  /** The item of `consumers` that reads the table. Gyre and Centrifugo have the same defaults. */
  get consumer() {
    const postgresql = { dsn: this.#dsn, outbox_table_name: 'outbox', partition_notification_channel: 'outbox' };
    return { name: 'bench', enabled: true, type: 'postgresql', postgresql };
  }

  /** @param {string} core */
  async start(core) {
    const cwd = giveToServer(this.program.directory);
    const password = randomBytes(16).toString('hex');
    writeFileSync(path.join(cwd, 'password'), password);
    const [initdb, ...flags] = unprivileged('initdb', '--pgdata=data', '--username=bench', '--pwfile=password',
      '--auth=scram-sha-256', '--encoding=UTF8', '--no-locale', '--no-sync');
    await promisify(execFile)(initdb, flags, { cwd });

    const port = await freePort();
    await this.program.start(unprivileged('postgres', '-D', 'data', '-h', HOST, '-p', String(port), '-k', ''), core, port);
    await until(() => this.program.log.includes('ready to accept connections'), 'PostgreSQL to start');
    this.#dsn = `postgresql://bench:${password}@${HOST}:${port}/postgres`;

    const psql = (this.#psql = spawn(postgresProgram('psql'), ['-qAtX', '--set=ON_ERROR_STOP=1', this.#dsn]));
    psql.stdin.on('error', () => {}); // The next query reports the end.
    psql.stderr.on('data', (text) => (this.#errors += text));
    this.#lines = createInterface(psql.stdout)[Symbol.asyncIterator]();
    await this.query(SCHEMA);
  }

  /**
   * Sends statements that return no rows, and does not wait for them.
   * @param {string} sql
   */
  send(sql) {
    this.#psql?.stdin.write(`${sql};\n`);
  }

  /**
   * Runs statements after all that were sent, and returns their rows.
   * @param {string} sql
   */
  async query(sql) {
    this.#psql?.stdin.write(`${sql};\n\\echo\n`);
    const rows = [];
    for (;;) {
      const line = await this.#lines?.next();
      if (!line || line.done) throw new Error(`psql ended: ${this.#errors}`);
      if (line.value === '') return rows;
      rows.push(line.value);
    }
  }

  async stop() {
    this.#psql?.kill();
    await this.program.terminate();
    await this.program.stop();
  }
}
