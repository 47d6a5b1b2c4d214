// What a publication with history costs a node and its Redis, beside Centrifugo. Each is stored,
// comes back through pub/sub, and is checked by its channel's one subscriber.
import { besideCentrifugo, format } from '../comparison.js';
import { usageDuring } from '../machine.js';
import { HOST, Program, freePort } from '../program.js';
import { HISTORY_SIZE, WITH_RECOVERY } from '../server.js';
import { BUSY_GENERATOR, channelNames } from '../trial.js';

const CHANNELS = 100;
const PUBLICATIONS_PER_SECOND = 4000;
const SUSTAINED = 0.95;

/**
 * @typedef {'server' | 'load'} Core
 * @typedef {import('../trial.js').Trial} Trial
 */

/**
 * An empty Redis that writes nothing to disk.
 * @param {string} core
 */
async function startRedis(core) {
  const [redis, port] = [new Program(), await freePort()];
  const command = ['redis-server', '--bind', HOST, '--port', `${port}`, '--save', ''];
  await redis.start(command, core, port);
  return Object.assign(redis, {
    config: { 'engine.type': 'redis', 'engine.redis.address': `${HOST}:${port}` },
  });
}

/**
 * @param {Trial} trial
 * @param {Program} redis
 * @param {string[]} channels
 * @param {() => Promise<unknown>} publish
 */
async function measure(trial, redis, channels, publish) {
  await trial.connect(channels.length, (index) => [channels[index]]);
  // Fills the histories, so that every publication that is measured also evicts one.
  await trial.flood(channels, (sent) => sent < HISTORY_SIZE);

  const before = trial.deliveries;
  const parties = [[trial.pid], [redis.pid], [process.pid]];
  const { elapsed, cpu } = await usageDuring(parties, async () => {
    await publish();
    await trial.delivered();
  });
  const count = trial.deliveries - before;
  const [nodeBusy, redisBusy, loadBusy] = cpu.map((time) => (100 * time) / elapsed);
  const [nodeCpu, redisCpu] = cpu.map((time) => time / count);
  return { rate: count / (elapsed / 1e9), nodeCpu, redisCpu, nodeBusy, redisBusy, loadBusy };
}

/** @type {import('../comparison.js').Scenario} */
export function redis({ scaled, seconds }) {
  const channels = channelNames('inbox', scaled(CHANNELS));
  const perSecond = scaled(PUBLICATIONS_PER_SECOND);

  /** @type {(trial: Trial, redis: Program) => ReturnType<measure>} */
  const paced = async (trial, redis) => {
    const publish = () => trial.publish(channels, Math.ceil(perSecond * seconds), perSecond);
    const sample = await measure(trial, redis, channels, publish);
    if (sample.rate < perSecond * SUSTAINED) {
      console.error('  the pace was not kept; try a lower --scale');
    }
    return sample;
  };

  /** @type {(beside: Core) => (trial: Trial, redis: Program) => ReturnType<measure>} */
  const saturating = (beside) => async (trial, redis) => {
    const sample = await measure(trial, redis, channels, () => {
      const end = performance.now() + seconds * 1000;
      return trial.flood(channels, () => performance.now() < end);
    });
    if (sample.loadBusy + (beside === 'load' ? sample.redisBusy : 0) > BUSY_GENERATOR * 100) {
      console.error("  the load's core was the limit on the rate");
    }
    return sample;
  };

  // On two cores Redis has to share one. Beside the load it leaves the node undisturbed, as a Redis
  // on another machine does, but the two may then be the limit on the rate. Beside the node it is
  // the generator that has time to spare.
  const loads = /** @type {const} */ ([
    { title: `Redis, ${format(perSecond)} publications a second`, run: paced, beside: 'load' },
    { title: "Saturated, Redis on the load's core", run: saturating('load'), beside: 'load' },
    { title: "Saturated, Redis on the node's core", run: saturating('server'), beside: 'server' },
  ]);
  return loads.map(({ title, run, beside }) => ({
    title,
    figures: [
      { key: 'rate', label: 'publications a second' },
      { key: 'nodeCpu', label: "the node's CPU per publication, ns", maxRatio: 0.5 },
      { key: 'redisCpu', label: "Redis's CPU per publication, ns", maxRatio: 1 },
      { key: 'nodeBusy', label: 'the node busy, %' },
      { key: 'redisBusy', label: 'Redis busy, %' },
      { key: 'loadBusy', label: 'the generator busy, %' },
    ],
    contenders: besideCentrifugo(WITH_RECOVERY, run, (cores) => startRedis(cores[beside])),
  }));
}
