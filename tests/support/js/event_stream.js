import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Changes } from './waiting.js';

/**
 * One event's text as `{ type, data, id, comments }`. `data` is undefined if the event has only
 * comments, and `id` if it has none. A field that Gyre never sends is an error.
 */
export function parseEvent(text) {
  const fields = { event: [], data: [], id: [], '': [] };
  for (const line of text.split(/\r\n|\r|\n/).filter(Boolean)) {
    const [, name, value] = /^([^:]*): ?(.*)$/s.exec(line) ?? [];
    assert.ok(Object.hasOwn(fields, name), `an event has the line ${JSON.stringify(line)}`);
    fields[name].push(value);
  }
  assert.ok(fields.event.length <= 1 && fields.id.length <= 1, `a field repeats in ${text}`);
  const data = fields.data.length > 0 ? fields.data.join('\n') : undefined;
  return { type: fields.event[0] ?? 'message', data, id: fields.id[0], comments: fields[''] };
}

/** One response of `uni_sse`, read as events. Unlike an EventSource, it does not reconnect. */
export class EventStream {
  /** The events that next() has not taken yet. Pings are only counted. */
  events = [];
  pings = 0;
  /** The id of the last event that next() has returned, as an EventSource would keep it. */
  lastId;
  /** The body, if the status is not 200. Otherwise, what has arrived of the next event. */
  text = '';
  #ended = false;
  #changes = new Changes();

  /**
   * `query` is an object, whose values may be arrays. `lastId` is sent as Last-Event-ID.
   * A response that is not a stream has been read to its end when this returns.
   */
  static async open(listener, query, { lastId, headers } = {}) {
    const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
    const request = listener.startRequest('GET', `/connection/uni_sse?${new URLSearchParams(pairs)}`, {
      agent: false,
      headers: { ...(lastId !== undefined && { 'Last-Event-ID': lastId }), ...headers },
    });
    listener.own(request);
    const [response] = await once(request.end(), 'response');
    request.on('error', () => {});
    const stream = new EventStream(response, lastId);
    if (stream.status !== 200) await stream.ended();
    return stream;
  }

  constructor(response, lastId) {
    this.response = response;
    this.status = response.statusCode;
    this.lastId = lastId;
    response.setEncoding('utf8').on('data', (text) => this.#read(text));
    response.on('close', () => {
      this.#ended = true;
      this.#changes.notify();
    });
  }

  #read(text) {
    const blocks = this.status === 200 ? (this.text + text).split('\n\n') : [this.text + text];
    this.text = blocks.pop();
    for (const event of blocks.map(parseEvent)) {
      if (event.data === undefined) this.pings += 1;
      else this.events.push(event);
    }
    this.#changes.notify();
  }

  /** Waits for `condition`, which is checked whenever something has arrived. */
  until(condition, what) {
    return this.#changes.until(condition, what);
  }

  /** The next event, which must have `type` if that is given. */
  async next(type) {
    await this.until(() => this.events.length > 0 || this.#ended, `the next ${type ?? 'event'}`);
    const event = this.events.shift();
    assert.ok(event, `the stream has ended, with status ${this.status}: ${this.text}`);
    if (type) assert.equal(event.type, type, `the next event is ${JSON.stringify(event)}`);
    this.lastId = event.id ?? this.lastId;
    return event;
  }

  /** The parsed data of the next `count` events, which must be messages. */
  async messages(count) {
    const all = [];
    while (all.length < count) all.push(JSON.parse((await this.next('message')).data));
    return all;
  }

  /** Waits for the end, and returns whether the body was complete. */
  async ended() {
    await this.until(() => this.#ended, 'the end of the stream');
    return this.response.complete;
  }

  close() {
    this.response.destroy();
  }
}
