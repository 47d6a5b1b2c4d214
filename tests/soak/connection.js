// @ts-check
// One connection on any transport. It passes publications to its followers, and stores none.
import { Client, openSocket, rebuild, signToken } from '../support/js/index.js';

/**
 * @typedef {import('./follower.js').Follower} Follower
 * @typedef {{ transport: string, format?: string, compressed?: boolean }} Way
 */

/** @type {Way[]} */
export const WAYS = [
  { transport: 'websocket', format: 'json' },
  { transport: 'websocket', format: 'protobuf' },
  { transport: 'websocket', format: 'json', compressed: true },
  { transport: 'websocket', format: 'protobuf', compressed: true },
  { transport: 'sse' },
  { transport: 'http_stream', format: 'json' },
  { transport: 'http_stream', format: 'protobuf' },
  { transport: 'uni_websocket' },
  { transport: 'uni_websocket', compressed: true },
  { transport: 'uni_sse' },
  { transport: 'uni_http_stream' },
];

/** @param {Way} way */
export const nameOf = ({ transport, format, compressed }) =>
  [transport, format, compressed && 'compressed'].filter(Boolean).join(' ');

/** 100 (internal) if the backend fails, and 110 (expired) if it answers too late. */
const PROXY_ERRORS = [100, 110];
/** Closes for lack of CPU: expired, slow, insufficient state, no pong, too many requests. */
const LATE = [3005, 3008, 3010, 3012, 3013];
/** Unsubscribes for lack of CPU: insufficient state (a publication a second late), and expired. */
const LATE_UNSUBSCRIBES = [2500, 2501];
const BACKEND_FAILED_ONE_WAY = 3004;
const KICKED = 4000;

export class Connection {
  /** @type {Map<string, Follower>} Those that are subscribed. */
  followers = new Map();
  /** Whether it has stopped reading, so that the server may drop it without a close code. */
  stalled = false;
  /** The id that the server gave it. */
  id = '';

  #run;
  #node;
  #way;
  #client;
  #left = false;
  /** @type {number | undefined} */
  #disconnectCode;
  #expectedCodes = [...LATE];
  /** @type {Follower[]} Those whose subscribe is under way. */
  #joining = [];
  /** @type {Set<string>} The channels that were granted deltas. */
  #deltas = new Set();

  /**
   * Opens a connection, lets `use` have it, and drops it if it is still open then. An end by the
   * server cuts `use` short, and is a fault unless it had a cause.
   * @param {import('./run.js').Run} run
   * @param {import('./node.js').Node} node
   * @param {Way} way
   * @param {(connection: Connection) => Promise<unknown>} use
   */
  static async with(run, node, way, use) {
    const client = new Client(openSocket(node.front, way), { ...way, record: false });
    await client.opened();
    const connection = new Connection(run, node, way, client);
    try {
      if (way.compressed && !client.socket.extensions) throw new Error('compression was refused');
      await use(connection);
    } catch (error) {
      // The end has been judged already.
      if (!client.ending) throw connection.#named(error);
    } finally {
      connection.#leave();
      client.destroy();
    }
  }

  /**
   * @param {import('./run.js').Run} run
   * @param {import('./node.js').Node} node
   * @param {Way} way
   * @param {Client} client
   */
  constructor(run, node, way, client) {
    this.#run = run;
    this.#node = node;
    this.#way = way;
    this.#client = client;
    this.user = run.freshName();
    this.oneWay = client.oneWay;

    /** @param {(message: any) => void} check */
    const checked = (check) => (/** @type {any} */ message) => {
      try {
        if (!this.#left) check(message);
      } catch (error) {
        run.fail(this.#named(error));
      }
    };
    client.on('reply', checked((reply) => this.#takeReply(reply)));
    client.on('push', checked((push) => this.#takePush(push)));
    client.on('close', checked(({ code }) => this.#judgeEnd(code)));
  }

  get ended() {
    return Boolean(this.#client.ending);
  }

  /**
   * Connects, by a token or through the backend, and subscribes. A subscribe that the backend
   * fails is left out.
   * @param {Follower[]} followers
   * @returns {Promise<boolean>} False if the backend failed the connect.
   */
  async connect(followers, { proxied = false } = {}) {
    const { user } = this;
    const request = proxied ? { data: { user } } : { token: signToken({ sub: user }) };
    if (this.oneWay) {
      if (proxied) this.#expectedCodes.push(BACKEND_FAILED_ONE_WAY);
      this.#joining = followers.filter(({ feed }) => !feed.channel.startsWith('gated:'));
      const subs = this.#joining.map((follower) => [follower.feed.channel, this.#request(follower)]);
      this.#client.send({ ...request, subs: Object.fromEntries(subs) });
      await this.#client.until(() => this.id, 'the connect');
      this.#expectedCodes = [...LATE];
    } else {
      if (!(await this.command('connect', request, proxied))) return false;
      for (const follower of followers) await this.subscribe(follower);
    }
    this.#run.count(`connections: ${nameOf(this.#way)}`);
    return true;
  }

  /**
   * The result of a command. Only one that is `proxied` may fail, and then has none.
   * @param {string} method
   * @param {object} request
   */
  async command(method, request, proxied = false) {
    const reply = await this.#client.call(method, request);
    if (!reply.error) return reply[method];
    if (proxied && PROXY_ERRORS.includes(reply.error.code)) return undefined;
    throw new Error(`${method} was answered with ${JSON.stringify(reply.error)}`);
  }

  /** @param {Follower} follower */
  async subscribe(follower) {
    const { channel } = follower.feed;
    this.#joining = [follower];
    const request = { channel, ...this.#request(follower) };
    await this.command('subscribe', request, channel.startsWith('gated:'));
    this.#joining = [];
  }

  /** @param {Follower} follower */
  async unsubscribe({ feed: { channel } }) {
    await this.command('unsubscribe', { channel });
    this.#forget(channel);
  }

  /** Waits until each subscription has what has been acknowledged by now. */
  async catchUp() {
    for (const [channel, follower] of [...this.followers]) {
      const goal = follower.feed.acknowledged;
      const done = () => follower.has(goal) || !(this.followers.has(channel) || this.ended);
      await this.#client.until(done, `publication ${goal} of ${channel}`);
    }
  }

  pause() {
    this.#client.socket.pause();
  }

  resume() {
    this.#client.socket.resume();
  }

  /** Waits for the server to end it. */
  async closed() {
    await this.#client.closed();
  }

  /** Ends it in good order. */
  async close() {
    this.#leave();
    if (this.#client.socket.isStreaming) return this.#client.destroy();
    this.#client.socket.close(1000);
    await this.closed();
  }

  /** Ends it with a TCP reset, or under TLS, where Node has none, with no closing message. */
  reset() {
    this.#leave();
    const { socket } = this.#client;
    const wire = socket._socket ?? socket.response.socket;
    if (wire.encrypted || wire.destroyed) wire.destroy();
    else wire.resetAndDestroy();
  }

  /** Has the API end it. */
  async kick() {
    this.#expectedCodes.push(KICKED);
    const disconnect = { code: KICKED, reason: 'kicked' };
    await this.#node.api.result('disconnect', { user: this.user, disconnect });
    await this.closed();
  }

  /** @param {string} channel */
  #forget(channel) {
    const follower = this.followers.get(channel);
    follower?.feed.audience.delete(follower);
    this.followers.delete(channel);
  }

  /** Whatever comes from now on is ignored. */
  #leave() {
    this.#left = true;
    for (const channel of [...this.followers.keys()]) this.#forget(channel);
  }

  /** @param {Follower} follower */
  #request({ feed, recovery }) {
    return feed.channel.startsWith('doc:') ? { ...recovery, delta: 'fossil' } : recovery;
  }

  /** @param {unknown} error */
  #named(error) {
    const { message } = /** @type {Error} */ (error);
    return new Error(`${this.user} on ${nameOf(this.#way)}: ${message}`);
  }

  /** @param {any} reply */
  #takeReply({ connect, subscribe }) {
    if (connect) this.#connected(connect);
    if (subscribe) this.#subscribed(this.#joining[0], subscribe);
  }

  /** @param {any} result */
  #connected({ client, subs }) {
    this.id = client;
    for (const follower of this.#joining.splice(0)) {
      const result = subs?.[follower.feed.channel];
      if (!result) throw new Error(`the connect left out ${follower.feed.channel}`);
      this.#subscribed(follower, result);
    }
  }

  /**
   * @param {Follower | undefined} follower
   * @param {any} result
   */
  #subscribed(follower, result) {
    this.#run.count('subscribes');
    if (!follower) return;
    const { channel } = follower.feed;
    if (follower.recovery.recover) {
      this.#run.count(result.recovered ? 'recoveries: complete' : 'recoveries: told of a loss');
    }
    follower.subscribed(result);
    this.followers.set(channel, follower);
    follower.feed.audience.add(follower);
    if (result.delta) this.#deltas.add(channel);
    for (const publication of result.publications ?? []) {
      this.#deliver(follower, publication);
      this.#run.count('deliveries: recovered');
    }
  }

  /** @param {any} push */
  #takePush({ connect, channel, pub, join, leave, unsubscribe, disconnect }) {
    if (connect) this.#connected(connect);
    if (join) this.#run.count('presence: joins');
    if (leave) this.#run.count('presence: leaves');
    if (disconnect) this.#disconnectCode = disconnect.code;
    if (channel?.startsWith('brief:')) return;
    if (pub) {
      const follower = this.followers.get(channel);
      if (!follower) throw new Error(`a publication of ${channel} came without a subscription`);
      this.#deliver(follower, pub);
      this.#run.count('deliveries: live');
    } else if (unsubscribe) {
      const { code } = unsubscribe;
      if (!LATE_UNSUBSCRIBES.includes(code)) throw new Error(`${channel} was ended with ${code}`);
      this.#forget(channel);
      this.#run.count(`ended by the server: ${code}`);
    }
  }

  /**
   * @param {Follower} follower
   * @param {any} publication
   */
  #deliver(follower, publication) {
    let payload = publication.data;
    if (this.#deltas.has(follower.feed.channel)) {
      const { format } = this.#client;
      const { newest } = follower;
      const base = newest ? [{ data: format === 'json' ? JSON.stringify(newest) : newest }] : [];
      payload = rebuild([...base, publication], format).at(-1);
      if (publication.delta) this.#run.count('deliveries: as deltas');
    }
    this.#run.count('skipped for slow clients', follower.received(payload, publication.offset));
  }

  /** @param {number} closeCode */
  #judgeEnd(closeCode) {
    this.#leave();
    const code = this.#disconnectCode ?? closeCode;
    const wordless = code < 3000;
    if (wordless ? !this.stalled : !this.#expectedCodes.includes(code)) {
      throw new Error(`the server ended the connection with ${code}, for no cause`);
    }
    this.#run.count(`ended by the server: ${wordless ? 'stalled, no code' : code}`);
  }
}
