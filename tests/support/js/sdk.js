// The official SDK, in both its builds, with its events kept for a test to wait on.
import { Centrifuge } from 'centrifuge';
import { Centrifuge as ProtobufCentrifuge } from 'centrifuge/build/protobuf';
import WebSocket from 'ws';
import { signToken } from './tokens.js';
import { Changes, DEADLINE_MS } from './waiting.js';

const COMMON_EVENTS = ['subscribed', 'unsubscribed', 'publication', 'join', 'leave', 'error'];

/** Payloads are values in the JSON build and bytes in the Protobuf one. */
export const sdkPayload = (data) =>
  (data instanceof Uint8Array ? JSON.parse(Buffer.from(data)) : data);

/**
 * The SDK's own client, not yet connected, in the build for `format`. `options` are the SDK's.
 * @returns {Centrifuge}
 */
export function newSdk(url, format, options) {
  const Build = format === 'json' ? Centrifuge : ProtobufCentrifuge;
  return new Build(url, { websocket: WebSocket, ...options });
}

/** One of the SDK's objects, as `sdk`, and what it has emitted. */
class Recorder {
  /** Each event's contexts so far, by the event's name. */
  events = {};
  #taken = {};
  #changes = new Changes();

  constructor(sdk, names) {
    this.sdk = sdk;
    for (const name of names) {
      this.events[name] = [];
      this.#taken[name] = 0;
      sdk.on(name, (context) => {
        this.events[name].push(context);
        this.#changes.notify();
      });
    }
  }

  /** The context of the next event of this name. */
  next(name) {
    const index = this.#taken[name]++;
    return this.#changes.until(() => this.events[name][index], `the SDK's ${name} event`);
  }

  async nextPayloads(count) {
    const payloads = [];
    while (payloads.length < count) {
      payloads.push(sdkPayload((await this.next('publication')).data));
    }
    return payloads;
  }
}

export class SdkClient extends Recorder {
  /** A client that is connected to `server` as `user`. Other options go to the SDK. */
  static async connect(server, { format = 'json', user = format, claims, ...options } = {}) {
    const sdk = newSdk(server.websocketUrl, format, {
      token: signToken({ sub: user, ...claims }),
      timeout: DEADLINE_MS,
      minReconnectDelay: 10,
      maxReconnectDelay: 100,
      ...options,
    });
    const client = server.own(new SdkClient(sdk, format));
    await client.reconnect();
    return client;
  }

  constructor(sdk, format) {
    super(sdk, [...COMMON_EVENTS, 'connecting', 'connected', 'disconnected']);
    this.format = format;
  }

  reconnect() {
    this.sdk.connect();
    return this.next('connected');
  }

  /** A subscription that the server has confirmed, with the context of that as `first`. */
  async subscribe(channel, options) {
    const quick = { minResubscribeDelay: 10, maxResubscribeDelay: 100 };
    const sdk = this.sdk.newSubscription(channel, { ...quick, ...options });
    const subscription = new Recorder(sdk, [...COMMON_EVENTS, 'subscribing']);
    sdk.subscribe();
    subscription.first = await subscription.next('subscribed');
    return subscription;
  }

  publish(channel, data) {
    const payload = this.format === 'json' ? data : Buffer.from(JSON.stringify(data));
    return this.sdk.publish(channel, payload);
  }

  destroy() {
    this.sdk.disconnect();
  }
}
