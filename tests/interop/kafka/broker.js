// A real Kafka broker on loopback, from the jars that part.sh fetches.
import assert from 'node:assert/strict';
import {
  BrokerProcess, Process, defer, inProject, makeCertificate, reservePort, tempDir,
} from '../../support/js/index.js';

export const VERSION = process.env.GYRE_KAFKA_VERSION;

export const ACCOUNT = { sasl_user: 'gyre', sasl_password: 'kafka-password' };

/** Each listener's name and protocol. The first has no checks, and is the one for the tests. */
const LISTENERS = { PLAIN: 'PLAINTEXT', SASL: 'SASL_PLAINTEXT', SASLTLS: 'SASL_SSL', MUTUAL: 'SSL' };

const SECURITY = 'org.apache.kafka.common.security';

function properties(ports) {
  const urls = (names) => names.map((name) => `${name}://127.0.0.1:${ports[name]}`).join();
  const protocols = Object.entries({ ...LISTENERS, CONTROLLER: 'PLAINTEXT' });
  const logins = ['sasl', 'sasltls'].flatMap((name) => [
    `listener.name.${name}.plain.sasl.jaas.config=${SECURITY}.plain.PlainLoginModule required ` +
      `user_${ACCOUNT.sasl_user}="${ACCOUNT.sasl_password}";`,
    ...[256, 512].map((bits) => `listener.name.${name}.scram-sha-${bits}.sasl.jaas.config=` +
      `${SECURITY}.scram.ScramLoginModule required;`),
  ]);
  return `
    process.roles=broker,controller
    node.id=1
    log.dirs=data
    listeners=${urls(Object.keys(ports))}
    advertised.listeners=${urls(Object.keys(LISTENERS))}
    listener.security.protocol.map=${protocols.map((pair) => pair.join(':')).join()}
    inter.broker.listener.name=PLAIN
    controller.listener.names=CONTROLLER
    controller.quorum.voters=1@127.0.0.1:${ports.CONTROLLER}
    num.network.threads=1
    auto.create.topics.enable=false
    group.initial.rebalance.delay.ms=0
    group.min.session.timeout.ms=1000
    offsets.topic.num.partitions=1
    offsets.topic.replication.factor=1
    transaction.state.log.num.partitions=1
    transaction.state.log.replication.factor=1
    transaction.state.log.min.isr=1
    authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
    allow.everyone.if.no.acl.found=true
    super.users=User:ANONYMOUS
    sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
    ${logins.join('\n')}
    ssl.keystore.type=PEM
    ssl.keystore.location=server.pem
    ssl.truststore.type=PEM
    ssl.truststore.location=authority.pem
    listener.name.mutual.ssl.client.auth=required
  `;
}

export class Broker extends BrokerProcess {
  /** The issuer of the broker's certificate, whose clients the listener MUTUAL accepts. */
  authority = makeCertificate({ name: 'authority' });

  #ports = {};
  #controlPort;
  #directory;

  /** Runs a broker until `t` ends. */
  static async start(t) {
    const broker = new Broker();
    for (const name of [...Object.keys(LISTENERS), 'CONTROLLER']) {
      broker.#ports[name] = await reservePort(t);
    }
    broker.port = broker.#ports.PLAIN;
    broker.#controlPort = await reservePort(t);
    const { cert, key } = makeCertificate({ issuer: broker.authority });
    broker.#directory = tempDir(t, {
      'server.properties': properties(broker.#ports),
      'server.pem': key + cert,
      'authority.pem': broker.authority.cert,
    });
    defer(t, () => broker.kill());
    await broker.start();
    return broker;
  }

  /** Starts it again, with the data that it had. */
  async start() {
    const build = inProject(`build/kafka/${VERSION}`);
    const started = new Process([
      'java', '-Xmx1g', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC',
      '-Dorg.slf4j.simpleLogger.defaultLogLevel=error', '-cp', `${build}/classes:${build}/jars/*`,
      'Broker', 'server.properties', this.address, String(this.#controlPort),
    ], { cwd: this.#directory });
    this.process = started;
    await started.until(() => started.stdout.includes('ready\n'), 'Kafka to start');
  }

  addressOf(listener) {
    return `127.0.0.1:${this.#ports[listener]}`;
  }

  /** Runs one of the actions of Broker.java. */
  async call(action, query, body) {
    const url = `http://127.0.0.1:${this.#controlPort}/${action}?${new URLSearchParams(query)}`;
    const response = await fetch(url, { method: 'POST', body });
    const text = await response.text();
    assert.equal(response.status, 200, text);
    return text;
  }

  /**
   * Writes the values of `byPartition`, a list of lists. Options: `codec`, and `transaction`, the
   * name of one to open.
   */
  produce(topic, byPartition, options) {
    const lines = byPartition.flatMap((values, i) => values.map((value) => `${i} ${value}`));
    return this.call('produce', { topic, ...options }, lines.join('\n'));
  }

  /** The group's offset in partition 0, or null. */
  async committed(group, topic) {
    return JSON.parse(await this.call('committed', { group, topic }));
  }
}
