// docs/codes.md, against the server's lists of codes and against what the official SDK does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readProjectFile, startServer, until } from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

/** The manual's rows. A range becomes one row for each of its ends. */
const ROWS = readProjectFile('docs/codes.md')
  .split('\n')
  .filter((line) => /^\| \d/.test(line))
  .flatMap((line) => {
    const [, first, , sdk] = line.split('|').map((cell) => cell.trim());
    const [codes, text] = first.split('`');
    return codes.split('–').map((code) => ({ code: Number(code), text, sdk }));
  });

test("the manual lists the protocol's codes, and retries for the temporary errors", () => {
  const source = readProjectFile('proto/codes.hpp');
  const defined = [...source.matchAll(/\{(\d+), "(.+)"(, true)?\};/g)];
  assert.equal(defined.length, source.match(/^inline const /gm).length);

  assert.deepEqual(
    ROWS.filter(({ text }) => text).map(({ code, text, sdk }) => [code, text, sdk === 'Retries']),
    defined
      .map(([, code, text, temporary]) => [Number(code), text, Boolean(temporary)])
      .sort(([a], [b]) => a - b),
  );
});

test('the SDK does after each close what the manual says', async (t) => {
  const server = await startServer(t);
  const closes = ROWS.filter(({ code, sdk }) => code > 1000 && /^(Reconnects|Gives up)$/.test(sdk))
    .filter(({ code }) => code !== 2000);
  assert.ok(closes.length > 20);

  const actual = await Promise.all(closes.map(async (row) => {
    const user = `user${row.code}`;
    const { events } = await SdkClient.connect(server, { user });
    await server.api('disconnect', { user, disconnect: { code: row.code, reason: 'test' } });
    await until(() => events.connected.length === 2 || events.disconnected.length === 1);
    return { ...row, sdk: events.disconnected.length === 1 ? 'Gives up' : 'Reconnects' };
  }));
  assert.deepEqual(actual, closes);
});
