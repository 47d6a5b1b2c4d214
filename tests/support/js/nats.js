// A real NATS server on loopback until a test ends, and a client of it that is only a socket.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { defer } from './cleanup.js';
import { tempDir } from './files.js';
import { reservePort } from './ports.js';
import { BrokerProcess, Process } from './process.js';
import { Changes, DEADLINE_MS, until } from './waiting.js';

/** A `broker` section. On a loaded machine the default timeouts of a second are too short. */
export function natsBroker(options) {
  const nats = { dial_timeout: `${DEADLINE_MS}ms`, write_timeout: `${DEADLINE_MS}ms`, ...options };
  return { enabled: true, type: 'nats', nats };
}

/**
 * Runs a server until test `t` ends. `settings` are those of its configuration file, which may
 * name the `files` (name to content) in its directory.
 */
export async function startNats(t, settings = {}, files = {}) {
  const server = new NatsServer(await reservePort(t), await reservePort(t), tempDir(t, files));
  defer(t, () => server.kill());
  server.configure(settings);
  await server.start();
  return server;
}

/**
 * Runs `count` servers that have routes to each other. In lame duck mode they keep their clients
 * for longer than a test lasts.
 * @param {import('node:test').TestContext} t
 * @param {number} count
 */
export async function startNatsCluster(t, count) {
  const addresses = [];
  while (addresses.length < count) addresses.push(`127.0.0.1:${await reservePort(t)}`);
  const servers = [];
  for (const listen of addresses) {
    const routes = addresses.slice(0, servers.length).map((address) => `nats://${address}`);
    const cluster = { name: 'test', listen, routes, authorization: { timeout: 60 } };
    servers.push(await startNats(t, { cluster, lame_duck_grace_period: '100s' }));
    for (const server of servers) {
      await until(async () => (await server.monitor('routez')).num_routes === servers.length - 1);
    }
  }
  return servers;
}

class NatsServer extends BrokerProcess {
  #monitorPort;
  #directory;

  constructor(port, monitorPort, directory) {
    super();
    this.port = port;
    this.#monitorPort = monitorPort;
    this.#directory = directory;
  }

  /** A `broker` section that leads here. */
  broker(options) {
    return natsBroker({ url: `nats://${this.address}`, ...options });
  }

  /** For the next start, or the next SIGHUP. */
  configure(settings) {
    const ports = { listen: this.address, http: `127.0.0.1:${this.#monitorPort}` };
    const text = JSON.stringify({ ...ports, ...settings }, null, 2);
    writeFileSync(path.join(this.#directory, 'nats.conf'), text);
  }

  async start() {
    const started = new Process(['nats-server', '--config', 'nats.conf'], {
      cwd: this.#directory,
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
    });
    this.process = started;
    await started.until(() => started.stderr.includes('Server is ready'), 'nats-server to start');
  }

  enterLameDuckMode() {
    this.process.signal('SIGUSR2');
  }

  /** @param {string} page One of its monitoring pages. */
  async monitor(page) {
    return (await fetch(`http://127.0.0.1:${this.#monitorPort}/${page}`)).json();
  }

  /** The subjects that its clients are subscribed to, sorted, once for each subscription. */
  async subjects() {
    const { connections } = await this.monitor('connz?subs=1');
    return connections.flatMap((connection) => connection.subscriptions_list ?? []).sort();
  }

  /** A client, until test `t` ends, that is subscribed to `subjects`. */
  async client(t, subjects = []) {
    const socket = net.connect({ host: '127.0.0.1', port: this.port, noDelay: true });
    defer(t, () => socket.destroy());
    await once(socket, 'connect');
    const client = new NatsClient(socket);
    const subscribes = subjects.map((subject, sid) => `SUB ${subject} ${sid}\r\n`);
    await client.send(`CONNECT {"verbose":false,"headers":true}\r\n${subscribes.join('')}`);
    return client;
  }
}

/** A minimal NATS client. It can send headers, but cannot read them. */
class NatsClient {
  /** `[subject, payload]` of each message so far. Here and in send(), a character is a byte. */
  messages = [];

  #socket;
  #input = '';
  #pings = 0;
  #pongs = 0;
  #changes = new Changes();

  constructor(socket) {
    this.#socket = socket;
    socket.setEncoding('latin1').on('error', () => {});
    socket.on('data', (text) => {
      this.#input += text;
      while (this.#take());
      this.#changes.notify();
    });
  }

  /** Writes protocol text. When this returns, the server has processed it and all earlier text. */
  async send(text = '') {
    const ping = ++this.#pings;
    this.#socket.write(`${text}PING\r\n`, 'latin1');
    await this.#changes.until(() => this.#pongs >= ping, "NATS's answer");
  }

  publish(subject, ...payloads) {
    const commands = payloads.map((body) => `PUB ${subject} ${body.length}\r\n${body}\r\n`);
    return this.send(commands.join(''));
  }

  #take() {
    const [line, verb, rest] = this.#input.match(/^(\S+) ?(.*)\r\n/) ?? [];
    if (!line) return false;
    let end = line.length;
    if (verb === 'MSG') {
      const words = rest.split(' ');
      end += Number(words.at(-1)) + 2;
      if (this.#input.length < end) return false;
      this.messages.push([words[0], this.#input.slice(line.length, end - 2)]);
    }
    if (verb === 'PING') this.#socket.write('PONG\r\n');
    if (verb === 'PONG') this.#pongs += 1;
    this.#input = this.#input.slice(end);
    return true;
  }
}
