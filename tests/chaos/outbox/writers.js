// @ts-check
import { setTimeout as sleep } from 'node:timers/promises';
import { insertRows } from '../../support/js/postgres.js';
import { BUSY_CHANNELS } from '../traffic.js';

/**
 * @typedef {import('../../support/js/dice.js').Dice} Dice
 * @typedef {import('../../support/js/index.js').Scope} Scope
 * @typedef {import('../../support/js/postgres.js').PostgresServer} PostgresServer
 * @typedef {import('./checks.js').Transaction & { partition: number }} Transaction
 */

/** A transaction also writes its number here, which tells what became of an unanswered COMMIT. */
export const LEDGER_TABLE = 'CREATE TABLE ledger (number integer PRIMARY KEY)';

/** With two, transactions commit in another order than that of their rows' ids. */
const WRITERS_PER_PARTITION = 2;
const MAX_ROWS = 20;
const MAX_PAUSE_MS = 30;
const ROLLBACK_ONE_IN = 5;
const RECONNECT_MS = 100;

/** Writes transactions to the outbox. Partition N gets the publications of the Nth busy channel. */
export class Writers {
  /** @type {Transaction[]} By number. `committed` is complete only after finish(). */
  transactions = [];
  #running = true;
  #rows = 0;
  #postgres;
  #clock;
  #work;

  /**
   * @param {Scope} scope
   * @param {PostgresServer} postgres
   * @param {{ now(): number }} clock
   * @param {Dice} dice
   */
  constructor(scope, postgres, clock, dice) {
    this.#postgres = postgres;
    this.#clock = clock;
    this.#work = Array.from({ length: WRITERS_PER_PARTITION * BUSY_CHANNELS.length }, (_, i) =>
      this.#keepWriting(scope, i % BUSY_CHANNELS.length, dice));
  }

  stop() {
    this.#running = false;
    return Promise.all(this.#work);
  }

  /** Stops, and asks the database which transactions have committed. */
  async finish() {
    await this.stop();
    const numbers = await this.#postgres.query('SELECT number FROM ledger');
    for (const number of numbers.split('\n')) this.transactions[Number(number)].committed = true;
  }

  /**
   * @param {Scope} scope
   * @param {number} partition
   * @param {Dice} dice
   */
  async #keepWriting(scope, partition, dice) {
    while (this.#running) {
      const session = this.#postgres.session(scope);
      try {
        while (this.#running) await this.#write(session, partition, dice);
      } catch {
        // PostgreSQL is down. If it is anything else, the run fails for lack of new rows.
        await sleep(RECONNECT_MS);
      }
    }
  }

  /**
   * @param {import('../../support/js/postgres.js').Session} session
   * @param {number} partition
   * @param {Dice} dice
   */
  async #write(session, partition, dice) {
    const rows = Array.from({ length: dice.between(1, MAX_ROWS) }, () => this.#rows++);
    /** @type {Transaction} */
    const transaction = { partition, rows, began: this.#clock.now(), committed: false };
    const number = this.transactions.push(transaction) - 1;

    const channel = BUSY_CHANNELS[partition];
    const insert = insertRows(rows.map((id) => ({ partition, payload: { channel, data: { id } } })));
    await session.query(`BEGIN; ${insert} INSERT INTO ledger VALUES (${number})`);
    await sleep(dice.between(0, MAX_PAUSE_MS));
    if (dice.oneIn(ROLLBACK_ONE_IN)) return session.query('ROLLBACK');
    await session.query('COMMIT');
    transaction.confirmed = this.#clock.now();
  }
}
