// @ts-check
// Kills nodes and PostgreSQL while transactions write to an outbox, and checks what clients saw.
//
// Two connections write to each of three partitions, and roll one transaction in five back. Each
// partition feeds one channel with history, which four clients on each node read with recovery. It
// is played with two nodes on Redis, and with one on SQLite. No row has an idempotency key.
import { setTimeout as sleep } from 'node:timers/promises';
import { Dice, Scope, allSettledOrThrow, sqliteEngine, until } from '../../support/js/index.js';
import { PostgresServer, outboxTable } from '../../support/js/postgres.js';
import { startRedis } from '../../support/js/redis/index.js';
import { saveEvidence } from '../evidence.js';
import { wholeNumber } from '../flags.js';
import { Node } from '../nodes.js';
import { BUSY_CHANNELS, Traffic } from '../traffic.js';
import { checkPartition } from './checks.js';
import { DELETE_TRIGGER, FAULTS } from './faults.js';
import { LEDGER_TABLE, Writers } from './writers.js';

export const summary = 'Nodes read a PostgreSQL outbox, while they and PostgreSQL are killed';

const DEFAULT_FAULTS = FAULTS.length;

export const USAGE = `Usage: ./dev chaos outbox [FLAG...]

  --seed N        Chooses the faults' order, victims and moments (a new one each run)
  --rounds N      Times that it is played, on new servers each time (1)
  --kills N       Faults on each engine in a round (${DEFAULT_FAULTS}), dealt in turn from these:

${FAULTS.map(({ description }) => `  - ${description}`).join('\n')}

GYRE_BIN names a ready server. The status is 1 if a check failed.`;

export const FLAGS = /** @type {const} */ ({ kills: { type: 'string' } });

const SHOWN_VIOLATIONS = 10;
const ENGINES = ['Redis', 'SQLite'];

/**
 * @param {Scope} scope
 * @param {string} engine
 */
async function startServers(scope, engine) {
  const postgres = await PostgresServer.start(scope);
  await postgres.query([outboxTable({ notify: 'outbox' }), DELETE_TRIGGER, LEDGER_TABLE].join(';'));
  const postgresql = {
    dsn: postgres.dsn(),
    outbox_table_name: 'outbox',
    num_partitions: BUSY_CHANNELS.length,
    partition_notification_channel: 'outbox',
  };
  const consumers = [{ name: 'app', enabled: true, type: 'postgresql', postgresql }];
  const redis = engine === 'Redis' ? await startRedis(scope) : undefined;
  const sections = redis ? [redis.engine(), redis.engine()] : [sqliteEngine(scope)];
  /** @type {Node[]} */
  const nodes = await allSettledOrThrow(
    sections.map((section, i) => Node.start(scope, `node${i + 1}`, section, { consumers })));
  return { postgres, redis: redis?.server, nodes };
}

/**
 * Waits until each client has a row of each partition that was written after this call.
 * @param {Traffic} traffic
 * @param {Writers} writers
 */
async function untilRowsFlow(traffic, writers) {
  const newest = writers.transactions.at(-1)?.rows.at(-1) ?? -1;
  const readers = traffic.readers.filter(({ channel }) => BUSY_CHANNELS.includes(channel));
  const hasNewRow = (/** @type {import('../checker.js').Reader} */ { events }) => {
    const last = events.at(-1);
    return last?.type === 'publication' && last.id > newest;
  };
  await until(() => readers.every(hasNewRow), 'new rows to reach every client');
}

/**
 * @param {Traffic} traffic
 * @param {Writers} writers
 */
function violationsOf(traffic, { transactions }) {
  return BUSY_CHANNELS.flatMap((channel, partition) => {
    const own = transactions.filter((each) => each.partition === partition);
    const readers = traffic.readers.filter((reader) => reader.channel === channel);
    return checkPartition(own, readers).map(({ kind, text }) => ({ kind, text: `${channel}: ${text}` }));
  });
}

/**
 * @param {PostgresServer} postgres
 * @param {Traffic} traffic
 * @param {Writers} writers
 */
async function judge(postgres, traffic, writers) {
  await writers.finish();
  await until(async () => (await postgres.query('SELECT count(*) FROM outbox')) === '0', 'an empty outbox');
  const isSettled = () => {
    const found = violationsOf(traffic, writers);
    return found.length === 0 || found.some(({ kind }) => kind !== 'missed');
  };
  // If they never all arrive, the checker says which are missing.
  await until(isSettled).catch(() => {});
  const violations = violationsOf(traffic, writers).slice(0, SHOWN_VIOLATIONS);
  if (violations.length > 0) throw new Error(violations.map(({ text }) => text).join('\n'));
}

/**
 * @param {Scope} scope
 * @param {string} engine
 * @param {number} seed
 * @param {number} kills
 */
async function play(scope, engine, seed, kills) {
  const { postgres, redis, nodes } = await startServers(scope, engine);
  const dice = new Dice(`${seed} ${engine}`);
  const traffic = new Traffic(nodes, new Dice(`${seed} traffic`));
  /** @type {Writers | undefined} */
  let writers;
  let step = 'At the start';
  try {
    await until(() => traffic.readers.every(({ events }) => events.length > 0), 'every client to subscribe');
    writers = new Writers(scope, postgres, traffic, new Dice(`${seed} writers`));
    await untilRowsFlow(traffic, writers);
    const nextFault = dice.deck(FAULTS.filter(({ needsRedis }) => redis || !needsRedis));
    for (let kill = 1; kill <= kills; ++kill) {
      const { description, strike } = nextFault();
      step = `Fault ${kill}: ${description}`;
      await sleep(dice.between(0, 50));
      await strike({ scope, postgres, redis, nodes, victim: dice.pick(nodes) });
      await untilRowsFlow(traffic, writers);
    }
    step = 'At the end';
    await judge(postgres, traffic, writers);

    const { transactions } = writers;
    const rows = (/** @type {boolean} */ committed) =>
      transactions.filter((each) => each.committed === committed).flatMap((each) => each.rows).length;
    console.log(`Seed ${seed}, ${engine}: ${kills} faults, ${rows(true)} rows committed and ${rows(false)} not: ok`);
    return true;
  } catch (error) {
    console.log(`Seed ${seed}, ${engine}: FAILED\n${step}\n${/** @type {Error} */ (error).message}`);
    console.log(`The logs and the record are in ${saveEvidence(nodes, traffic, { transactions: writers?.transactions })}`);
    console.log(`To play it again: ./dev chaos outbox --seed ${seed} --kills ${kills}`);
    return false;
  } finally {
    traffic.stop();
    await writers?.stop();
  }
}

/**
 * @param {number} seed
 * @param {{ kills?: string }} flags
 */
export async function playRound(seed, { kills = String(DEFAULT_FAULTS) }) {
  const count = wholeNumber('kills', kills, 1);
  let allPassed = true;
  for (const engine of ENGINES) {
    if (!(await Scope.run((scope) => play(scope, engine, seed, count)))) allPassed = false;
  }
  return allPassed;
}
