// @ts-check
// One fault: steady traffic, the fault itself, the wait for the nodes to heal, and the checks.
import { check } from '../checker.js';
import { checkOrders } from '../order_checker.js';
import { checkInterruptions, checkPlain } from '../plain_checker.js';
import { checkGaps, checkStreams } from '../stream_checker.js';
import { ALL_BUSY_CHANNELS, BUSY_CHANNELS, QUIET_CHANNEL, isPlain } from '../traffic.js';
import { BaseTrial, HEAL_MS, READY_MS, fail, within } from './base_trial.js';

/**
 * @typedef {import('../nodes.js').Node} Node
 *
 * @typedef {object} Setup What the trials on the same servers share.
 * @property {Node[]} nodes
 * @property {import('../traffic.js').Traffic} traffic
 * @property {import('./orders.js').Orders} orders
 * @property {import('../../support/js/dice.js').Dice} dice
 * @property {import('../plain_checker.js').Period[]} periods One for each trial so far.
 */

const PROBE_CHANNEL = 'probe';

export class Trial extends BaseTrial {
  /** @type {number | undefined} From the end of the fault until all delivered and were ready. */
  healMs;

  #orders;
  #periods;
  #start;

  /** @param {Setup} setup */
  constructor({ nodes, traffic, orders, dice, periods }) {
    super(nodes, dice, { busy: BUSY_CHANNELS, quiet: QUIET_CHANNEL });
    this.traffic = traffic;
    this.#orders = orders;
    this.#periods = periods;
    this.#start = traffic.now();
  }

  /**
   * Throws what went wrong.
   * @param {(trial: Trial) => Promise<void>} strike Causes the fault, and ends it.
   * @param {import('./faults.js').Fault} fault
   */
  async run(strike, { losesHistory = false, outages = 1 }) {
    const [traffic, orders] = [this.traffic, this.#orders];
    if (!losesHistory) {
      await within(HEAL_MS, () => this.#unrecovering());
      this.#start = traffic.now();
    }
    await this.subscribed();
    this.#periods.push({ start: traffic.now(), outages });
    orders.clear();
    traffic.alerting = true;
    traffic.resume();
    orders.resume();
    await this.acknowledged(this.dice.between(50, 100));

    await strike(this);
    traffic.alerting = false;
    this.healMs = await this.#healed();

    await Promise.all([this.acknowledged(50), this.#ordersSucceed()]);
    traffic.pause();
    orders.pause();
    await within(HEAL_MS, () => this.#unanswered());
    await within(HEAL_MS, () => [...this.#outstanding(outages), ...this.#unsubscribed()]);
    const { told } = this.counts();
    if (told > 0 && !losesHistory) throw new Error(`${told} recoveries failed with nothing lost`);
    const gaps = [...traffic.records()].flatMap(([channel, record]) =>
      checkGaps(record.streams, this.#start, losesHistory).map(({ text }) => `${channel}: ${text}`));
    if (gaps.length > 0) fail('the fault does not explain these gaps', gaps);
  }

  /** Waits until every subscription is in place. */
  async subscribed() {
    await within(HEAL_MS, () => this.#unsubscribed());
  }

  /**
   * Publishes `size` bytes, which must be acknowledged in every channel.
   * @param {Node} node
   * @param {string[]} channels
   * @param {number} size
   */
  async publish(node, channels, size) {
    const attempts = await this.traffic.publish(node, channels, size);
    const refused = attempts.filter(({ ack }) => !ack).map(({ channel }) => channel);
    if (refused.length > 0) fail(`${size} bytes were not acknowledged in`, refused);
  }

  /** @override */
  countAcknowledged() {
    const since = this.traffic.now();
    return () => this.#attemptsSince(since).filter(({ ack }) => ack).length;
  }

  /** What has happened in this trial. Recoveries are counted by subscription. */
  counts() {
    const attempts = this.#attemptsSince(this.#start);
    const acknowledged = attempts.filter(({ ack }) => ack).length;
    const failed = attempts.length - acknowledged;
    const { calls } = this.#orders;
    const applied = calls.filter(({ succeeded }) => succeeded).length;
    const counts = { acknowledged, failed, delivered: 0, recovered: 0, told: 0, plainTold: 0 };
    for (const { channel, events } of this.traffic.readers) {
      for (const event of events.filter(({ at }) => at > this.#start)) {
        if (event.type === 'publication') ++counts.delivered;
        else if (event.type === 'interrupted') counts.plainTold += Number(isPlain(channel));
        else if (event.wasRecovering) ++counts[event.recovered ? 'recovered' : 'told'];
      }
    }
    return { ...counts, orders: `${applied}/${calls.length}` };
  }

  /** What has happened to the EventSource clients in this trial. */
  streamCounts() {
    return this.traffic.streamCounts(this.#start);
  }

  /** Waits until all nodes deliver and all are ready, neither long before the other. */
  async #healed() {
    const since = this.traffic.now();
    const undelivered = () => [...this.#unsubscribed(), ...this.#undelivered(since)];
    const unready = () => this.wrongOnReadiness([]);
    const both = async () => [...undelivered(), ...(await unready())];
    const first = await within(HEAL_MS, async () => (undelivered().length > 0 ? unready() : []));
    return first + (await within(READY_MS, both));
  }

  /** Waits until a new order has succeeded through each node, since errors alone break no rule. */
  async #ordersSucceed() {
    const since = this.traffic.now();
    await within(HEAL_MS, () => {
      const good = this.#orders.calls.filter(({ sent, succeeded }) => sent > since && succeeded);
      return this.nodes
        .filter((node) => !good.some((call) => call.node === node))
        .map(({ name }) => `no order has succeeded through ${name}`);
    });
  }

  /** @param {number} since */
  #attemptsSince(since) {
    return this.traffic.attempts.filter(({ sent }) => sent > since);
  }

  /**
   * Each node must have carried a new publication of each busy channel to every client.
   * @param {number} since
   */
  #undelivered(since) {
    const acknowledged = this.#attemptsSince(since).filter(({ ack }) => ack);
    return ALL_BUSY_CHANNELS.flatMap((channel) => {
      const readers = this.traffic.readerCount(channel);
      const whole = acknowledged.filter((a) => a.channel === channel && a.receipts >= readers);
      return this.nodes
        .filter((node) => !whole.some((attempt) => attempt.node === node))
        .map(({ name }) => `${channel}: nothing sent through ${name} reached all clients`);
    });
  }

  /** After a loss of history, no recovery succeeds until each node has come back or is forgotten. */
  async #unrecovering() {
    const problems = [];
    for (const { name, server } of this.nodes) {
      const position = await server.publish(PROBE_CHANNEL, 0);
      const client = await server.connect();
      const { recovered } = await client.subscribe(PROBE_CHANNEL, { recover: true, ...position });
      client.destroy();
      if (!recovered) problems.push(`${name} still refuses recoveries`);
    }
    return problems;
  }

  #unsubscribed() {
    return [...this.traffic.readers, ...this.traffic.streams]
      .filter(({ subscription }) => subscription.state !== 'subscribed')
      .map(({ channel, name, subscription }) => `${channel}: ${name} is ${subscription.state}`);
  }

  #unanswered() {
    const publications = this.traffic.attempts
      .filter(({ answered }) => !answered)
      .map(({ node, id }) => `${node.name} has not answered the publishing of #${id}`);
    const orders = this.#orders.calls
      .filter(({ answered }) => !answered)
      .map(({ node, method, target }) => `${node.name} has not answered ${method} ${target.user}`);
    return [...publications, ...orders];
  }

  /**
   * What may still be on its way. Throws if the checkers find anything else.
   * @param {number} outages
   */
  #outstanding(outages) {
    const violations = [...this.traffic.records()].flatMap(([channel, record]) => {
      const plain = isPlain(channel);
      const found = plain ? checkPlain(record) : check(record);
      found.push(...checkStreams(record));
      // A positioned subscriber is told again if it comes back during an outage.
      if (plain || outages === 0) {
        found.push(...checkInterruptions([...record.readers, ...record.streams], this.#periods));
      }
      return found.map(({ kind, text }) => ({ kind, text: `${channel}: ${text}` }));
    });
    violations.push(...checkOrders(this.#orders.record(), this.traffic.attempts));

    /** @param {import('../checker.js').Violation} violation */
    const show = ({ kind, text }) => `${kind}: ${text}`;
    const final = violations.filter(({ kind }) => !['missed', 'unapplied', 'overtaken'].includes(kind));
    if (final.length > 0) fail('the checker found', final.map(show));
    return violations.map(show);
  }
}
