// librdkafka's mock cluster, which kcat runs on loopback until a test ends.
import assert from 'node:assert/strict';
import net from 'node:net';
import { defer } from './cleanup.js';
import { tempDir } from './files.js';
import { BrokerProcess, Process } from './process.js';
import { DEADLINE_MS } from './waiting.js';

/** The mock creates a topic when it is first named, with this many partitions. */
export const PARTITIONS = 4;

/**
 * For a consumer's `kafka` section. A node that stalls as it joins may join again, which takes the
 * mock a second less than the session timeout. The default one would use up most of a wait.
 */
export const MOCK_TIMEOUTS = { dial_timeout: '30s', session_timeout: '10s' };

const OFFSET_FETCH = 9;

function integer(size, value) {
  const bytes = Buffer.alloc(size);
  bytes.writeIntBE(value, 0, size);
  return bytes;
}

const text = (ascii) => Buffer.concat([integer(2, ascii.length), Buffer.from(ascii)]);

export class MockKafka extends BrokerProcess {
  #t;

  static async start(t) {
    const kafka = new MockKafka();
    kafka.#t = t;
    // The cluster belongs to a client, which here waits for records of a topic that has none.
    const host = new Process([
      'kcat', '-C', '-t', 'idle', '-b', '127.0.0.1', '-X', 'test.mock.num.brokers=1',
      '-X', 'allow.auto.create.topics=true', '-m', '60',
    ]);
    kafka.process = host;
    defer(t, () => kafka.kill());
    const announced = () => /replaced with 127\.0\.0\.1:(\d+)\n/.exec(host.stderr);
    kafka.port = Number((await host.until(announced, 'the mock cluster'))[1]);
    return kafka;
  }

  async #kcat(args, options) {
    const command = ['kcat', '-b', this.address, '-m', '60', ...args];
    const { status, stderr } = await new Process(command, options).finished();
    assert.equal(status, 0, stderr);
  }

  /** Writes `values`, which are lines, as one batch. Options: `partition`, and `headers` as pairs. */
  async produce(topic, values, { partition = 0, headers = [] } = {}) {
    const cwd = tempDir(this.#t, { values: `${values.join('\n')}\n` });
    const flags = headers.flatMap((pair) => ['-H', pair.join('=')]);
    // Otherwise a batch ends after 5 ms, and a fetch may see only a part of the values.
    const batch = ['-X', `batch.num.messages=${values.length}`, '-X', `linger.ms=${DEADLINE_MS}`];
    await this.#kcat(['-P', '-t', topic, '-p', `${partition}`, ...batch, ...flags, '-l', 'values'], { cwd });
  }

  createTopic(topic) {
    return this.#kcat(['-L', '-t', topic]);
  }

  /** A group's committed offset, or -1. kcat cannot tell it, so this sends OffsetFetch version 1. */
  async committed(group, topic, partition = 0) {
    const request = Buffer.concat([
      integer(2, OFFSET_FETCH), integer(2, 1), integer(4, 0), text('test'),
      text(group), integer(4, 1), text(topic), integer(4, 1), integer(4, partition),
    ]);
    const socket = net.connect(this.port, '127.0.0.1');
    socket.write(Buffer.concat([integer(4, request.length), request]));
    // Before the offset come the size, the request's id, a count, the topic, a count and a number.
    const start = 20 + text(topic).length;
    let answer = Buffer.alloc(0);
    for await (const bytes of socket) {
      answer = Buffer.concat([answer, bytes]);
      if (answer.length >= start + 8) break;
    }
    return Number(answer.readBigInt64BE(start));
  }
}
