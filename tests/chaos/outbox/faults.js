// @ts-check
// What is done to the nodes and the servers. Each fault leaves all of them running.
import { setTimeout as sleep } from 'node:timers/promises';
import { DEADLINE_MS, until } from '../../support/js/index.js';

/**
 * @typedef {import('../nodes.js').Node} Node
 *
 * @typedef {object} Stage
 * @property {import('../../support/js/index.js').Scope} scope
 * @property {import('../../support/js/postgres.js').PostgresServer} postgres
 * @property {import('../../support/js/redis/index.js').RedisServer} [redis] If it is the engine.
 * @property {Node[]} nodes
 * @property {Node} victim
 */

/** Every partition commits rows in this time. */
const PILE_UP_MS = 100;

/** Each deletion takes a shared lock, so holding that lock stops a round after it has published. */
export const DELETE_TRIGGER = `
  CREATE FUNCTION wait_for_lock() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM pg_advisory_xact_lock_shared(0, 1); RETURN OLD; END $$;
  CREATE TRIGGER wait_for_lock BEFORE DELETE ON outbox FOR EACH ROW EXECUTE FUNCTION wait_for_lock()`;

const WAITING_ROUNDS = "FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock' AND NOT granted";

/**
 * Returns once a round has published rows and cannot delete them. That lasts as long as the
 * returned session does.
 * @param {Stage} stage
 */
async function holdDeletions({ scope, postgres }) {
  const session = postgres.session(scope);
  await session.query('SELECT pg_advisory_lock(0, 1)');
  await until(async () => (await session.query(`SELECT count(*) ${WAITING_ROUNDS}`)) !== '0', 'a round to delete');
  return session;
}

/** @param {Stage} stage */
async function crashPostgres({ postgres }) {
  await postgres.kill();
  await postgres.start();
}

/** @type {{ description: string, needsRedis?: boolean, strike: (stage: Stage) => Promise<void> }[]} */
export const FAULTS = [
  {
    description: 'A node is killed',
    async strike({ victim }) {
      await victim.kill();
      await victim.restart();
    },
  },
  {
    description: 'A node is stopped',
    async strike({ victim }) {
      await victim.stop();
      await victim.restart();
    },
  },
  {
    description: 'All nodes are killed between publishing rows and deleting them',
    async strike(stage) {
      const session = await holdDeletions(stage);
      await Promise.all(stage.nodes.map((node) => node.kill()));
      // Otherwise PostgreSQL would still run a DELETE and a COMMIT that it had received.
      await session.query(`SELECT pg_terminate_backend(pid) ${WAITING_ROUNDS}`);
      await session.close();
      for (const node of stage.nodes) await node.restart();
    },
  },
  { description: 'PostgreSQL is restarted', strike: ({ postgres }) => postgres.restart() },
  { description: 'PostgreSQL crashes', strike: crashPostgres },
  {
    description: 'PostgreSQL crashes between the publishing of rows and their deletion',
    async strike(stage) {
      await holdDeletions(stage);
      await crashPostgres(stage);
    },
  },
  {
    description: "Redis closes the nodes' connections, with publications that it has not answered",
    needsRedis: true,
    async strike({ redis }) {
      await redis?.call('CLIENT', 'PAUSE', DEADLINE_MS, 'WRITE');
      await until(async () => (await redis?.info('clients'))?.blocked_clients !== '0', 'a call to wait');
      await sleep(PILE_UP_MS);
      await redis?.callAll([['CLIENT', 'KILL', 'TYPE', 'normal'], ['CLIENT', 'UNPAUSE']]);
    },
  },
];
