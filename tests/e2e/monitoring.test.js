// The metrics, the dashboard and the alert rules, as a real Prometheus and its promtool see them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  DEADLINE_MS, RECOVERY, openChannels, scrape, startProxied, until,
} from '../support/js/index.js';
import { PostgresServer, outboxTable } from '../support/js/postgres.js';
import { monitoring, promtool, startPrometheus } from '../support/js/prometheus.js';

/** A server, and a function that gives it one round of all the traffic that the queries look for. */
async function startBusyServer(t) {
  const rpc = { max_concurrent_calls: 1, max_waiting_calls: 1 };
  const postgres = await PostgresServer.start(t);
  await postgres.query(outboxTable());
  const postgresql = { dsn: postgres.dsn(), outbox_table_name: 'outbox' };
  const { backend, server } = await startProxied(t, { rpc }, {
    consumers: [{ name: 'app', enabled: true, type: 'postgresql', postgresql }],
    node: { threads: 1 }, // So that a medium cannot drain while a batch is being published.
    prometheus: {
      enabled: true,
      instrument_http_handlers: true,
      recovered_publications_histogram: true,
    },
    client: { concurrency: 3, ping_interval: '1s', pong_timeout: '-1s' },
    channel: openChannels(RECOVERY, { narrow: { medium_queue: true, medium_queue_max_size: 1 } }),
  });
  await server.connect({ user: 'resident', channels: ['news'] });

  async function round() {
    const client = await server.connect();
    await client.subscribe('news', { recover: true });
    await client.subscribe('narrow:a');
    await server.publish('news', 1);
    await server.publishAll('narrow:a', [1, 2, 3]);
    await server.api('channels', { pattern: '[' });

    // One call is made, one waits, and one is turned away.
    const calls = [1, 2, 3].map(() => client.call('rpc', { method: 'm' }));
    await calls[2];
    (await backend.nextCall()).answer({ result: {} });
    (await backend.nextCall()).answer({ result: {} });
    await Promise.all(calls);
    await server.result('disconnect', { user: 'ann' });
  }
  return { server, round };
}

test("promtool objects only to the endings of Centrifugo's names", async (t) => {
  const { server, round } = await startBusyServer(t);
  await round();
  const { text } = await scrape(server);

  const complaints = promtool(['check', 'metrics'], text).output.trim().split('\n');
  const known = /^centrifugo_\w+ .*(have "_total" suffix|have "_count" suffix|type 'histogram')$/;
  assert.deepEqual(
    complaints.filter((line) => !known.test(line)),
    [],
  );

  const ours = text.split('\n').filter((line) => !/^(# \w+ )?centrifugo_/.test(line));
  assert.ok(ours.length > 50);
  assert.deepEqual(promtool(['check', 'metrics'], ours.join('\n')), { status: 0, output: '' });
});

test('the alert rules pass their unit tests, and each has one', () => {
  const { status, output } = promtool(['test', 'rules', monitoring('alerts.test.yml')]);
  assert.equal(status, 0, output);

  const named = (file, pattern) => readFileSync(monitoring(file), 'utf8').match(pattern);
  assert.deepEqual(
    named('alerts.test.yml', /(?<=- name: )\w+/g),
    named('alerts.yml', /(?<=- alert: )\w+/g),
  );
});

test('every query of the dashboard and of the rules finds data in a real Prometheus', async (t) => {
  const { server, round } = await startBusyServer(t);
  const prometheus = await startPrometheus(t, server);
  const rules = async () => (await prometheus('rules')).groups.flatMap((group) => group.rules);

  const { panels, templating } = JSON.parse(readFileSync(monitoring('dashboard.json'), 'utf8'));
  const variables = { job: 'gyre', instance: `127.0.0.1:${server.port}`, __rate_interval: '5m' };
  const filled = (query) => query.replace(/\$(\w+)/g, (_, name) => variables[name]);
  const selectorOf = ({ query }) => /^label_values\((.*), \w+\)$/.exec(query)[1];
  let lacking = [
    ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => filled(expr))),
    ...templating.list
      .filter(({ type }) => type === 'query')
      .map(selectorOf)
      .map(filled),
    // With `bool`, a rule gives a value for all it looks at, and not only for what is in trouble.
    ...(await rules()).map(({ query }) => query.replace(/ (>|==) /, ' $1 bool ')),
  ];
  assert.ok(lacking.length > 50);

  for (const deadline = performance.now() + DEADLINE_MS; lacking.length > 0; await sleep(500)) {
    assert.ok(performance.now() < deadline, `no data for:\n${lacking.join('\n')}`);
    await round();
    const answers = await Promise.all(lacking.map((query) => prometheus('query', { query })));
    lacking = lacking.filter((_, i) => answers[i].result.every(({ value }) => value[1] === 'NaN'));
  }

  const drops = async () => (await rules()).find(({ name }) => name === 'GyreDropsPublications');
  await until(async () => (await drops()).state === 'firing', 'the alert on dropped publications');
  assert.deepEqual(
    (await rules()).filter(({ health }) => health !== 'ok'),
    [],
  );
});
