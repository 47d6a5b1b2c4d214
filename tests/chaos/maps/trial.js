// @ts-check
// One fault under writes to maps, and the checks after it.
import { readMap } from '../../support/js/index.js';
import { BaseTrial, HEAL_MS, fail, within } from '../redis/base_trial.js';
import { brokenSequence, differences, lostWrites, reusedPositions } from './checks.js';
import { BUSY_MAPS, MAPS, QUIET_MAPS, hasStream, isBrief } from './traffic.js';

export class MapTrial extends BaseTrial {
  #traffic;
  #firstWrite;
  #firstEvents;

  /**
   * @param {import('../nodes.js').Node[]} nodes
   * @param {import('../../support/js/dice.js').Dice} dice
   * @param {import('./traffic.js').MapTraffic} traffic
   */
  constructor(nodes, dice, traffic) {
    super(nodes, dice, { busy: BUSY_MAPS, quiet: dice.pick(QUIET_MAPS) });
    this.#traffic = traffic;
    this.#firstWrite = traffic.writes.length;
    this.#firstEvents = traffic.mirrors.map(({ events }) => events.length);
  }

  /**
   * Throws what went wrong.
   * @param {(trial: BaseTrial) => Promise<void>} strike Causes the fault, and ends it.
   * @param {boolean} losesWrites Whether Redis may lose writes that it has acknowledged.
   */
  async run(strike, losesWrites) {
    const traffic = this.#traffic;
    await within(HEAL_MS, () => this.#unsubscribed());
    traffic.channels = MAPS;
    await this.acknowledged(this.dice.between(50, 100));

    await strike(this);
    traffic.channels = BUSY_MAPS;
    await within(HEAL_MS, () => this.wrongOnReadiness([]));
    await this.acknowledged(50);
    traffic.channels = [];
    await within(HEAL_MS, () => (traffic.unanswered > 0 ? ['some writes have no answer'] : []));

    // This reads nothing from the servers, since a read may itself reveal a loss.
    await within(HEAL_MS, () => [...this.#unsubscribed(), ...this.#unexpired()]);
    await within(HEAL_MS, async () => [...this.#unsubscribed(), ...(await this.#differences())]);

    const problems = [];
    for (const channel of MAPS) {
      const found = hasStream(channel) ? this.#brokenStream(channel) : [];
      if (!losesWrites && !isBrief(channel)) found.push(...(await this.#lostWrites(channel)));
      problems.push(...found.map((text) => `${channel}: ${text}`));
    }
    if (problems.length > 0) fail('the checker found', problems);
  }

  /** @override */
  countAcknowledged() {
    const first = this.#traffic.writes.length;
    return () => this.#acknowledgedFrom(first).length;
  }

  /** What has happened in this trial. */
  counts() {
    const { mirrors, writes } = this.#traffic;
    const events = mirrors.flatMap((mirror, i) => mirror.events.slice(this.#firstEvents[i]));
    const loads = events.filter(({ type }) => type === 'load').length;
    return {
      writes: writes.length - this.#firstWrite,
      acknowledged: this.#acknowledgedFrom(this.#firstWrite).length,
      changes: events.length - loads,
      loads,
    };
  }

  /** @param {number} first */
  #acknowledgedFrom(first) {
    return this.#traffic.writes.slice(first).filter(({ acknowledged }) => acknowledged);
  }

  /** @param {string} channel */
  #mirrorsOf(channel) {
    return this.#traffic.mirrors.filter((mirror) => mirror.channel === channel);
  }

  /** @param {string} channel */
  async #state(channel) {
    const values = await readMap(this.nodes[0].server, channel);
    return /** @type {import('./checks.js').Values} */ (values);
  }

  #unsubscribed() {
    return this.#traffic.mirrors
      .filter(({ subscription }) => subscription.state !== 'subscribed')
      .map(({ channel, name, subscription }) => `${channel}: ${name} is ${subscription.state}`);
  }

  #unexpired() {
    return this.#traffic.mirrors
      .filter((mirror) => isBrief(mirror.channel) && differences(mirror, {}).length > 0)
      .map(({ channel, name }) => `${channel}: ${name} has keys that should have expired`);
  }

  async #differences() {
    const problems = [];
    for (const channel of MAPS) {
      const state = await this.#state(channel).catch(() => undefined);
      const found = state
        ? this.#mirrorsOf(channel).flatMap((mirror) => differences(mirror, state))
        : ['its state cannot be read'];
      problems.push(...found.map((text) => `${channel}: ${text}`));
    }
    return problems;
  }

  /** @param {string} channel */
  #brokenStream(channel) {
    const mirrors = this.#mirrorsOf(channel);
    const written = this.#acknowledgedFrom(0).filter((write) => write.channel === channel);
    const seen = mirrors.flatMap(({ events }) => events.filter((event) => event.type === 'change'));
    return [...mirrors.flatMap(brokenSequence), ...reusedPositions([...written, ...seen])];
  }

  /** @param {string} channel */
  async #lostWrites(channel) {
    const writes = this.#acknowledgedFrom(this.#firstWrite)
      .filter((write) => write.channel === channel && write.isOnlyWrite);
    return lostWrites(writes, await this.#state(channel));
  }
}
