// No token reads outside its grants, and each reads all within them. Random tokens try every way of
// reading random channels, and a model that shares no code with the server says what is allowed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Dice, HISTORY, range, startServer, token } from '../support/js/index.js';

const SEEDS = process.env.GYRE_SEED ? [Number(process.env.GYRE_SEED)] : range(1, 40);
const OPTIONS = { ...HISTORY, presence: true, allow_wildcards: true, allow_user_limited_channels: true };
const HEADS = ['', 'aa:', 'ab:', '$aa:', '$'];
const TAILS = ['a', 'b', 'aa', 'ab', 'a.b', 'a-b', 'a*b', 'a#ann', 'a#bob', 'b#bob,ann'];
const CHANNELS = HEADS.flatMap((head) => TAILS.map((tail) => head + tail));
const PATTERNS = ['', 'aa:', 'ab:'].flatMap((head) => ['', 'a', 'b', 'a.'].map((tail) => `${head}${tail}*`));

const escaped = (text) => text.replace(/[$.*]/g, '\\$&');
const namespaceOf = (name) => name.match(/^\$?(\w+):/)?.[1];

function randomEntry(dice) {
  const match = dice.pick(['exact', 'wildcard', 'wildcard', 'regex']);
  const text = () => {
    const name = dice.pick(CHANNELS);
    if (match === 'exact') return dice.pick([name, dice.pick(PATTERNS)]);
    const from = dice.below(name.length + 1);
    const [before, after] = [name.slice(0, from), dice.pick(['', '', name.slice(from + dice.below(3))])];
    if (match === 'wildcard') return `${before}*${after}`;
    return dice.pick(['', '^']) + escaped(before) + dice.pick(['.*', '.', '[a-z]+']) + escaped(after);
  };
  const allow = ['sub', 'hst', 'prs'].filter(() => dice.below(3) > 0);
  return { match, channels: range(0, dice.below(3)).map(text), allow };
}

function entryOpens(match, text, name) {
  if (match === 'exact') return text === name;
  if (name.includes('#') && !name.split('#')[1].split(',').includes('ann')) return false;
  if (name.startsWith('$') && !/^\^?\\?\$/.test(text)) return false;
  const regex = match === 'regex' ? text : text.split('*').map(escaped).join('.*');
  return new RegExp(`^(?:${regex})$`).test(name);
}

const grants = (caps, capability, name) => caps.some(({ match, channels, allow }) =>
  allow.includes(capability) && channels.some((text) => entryOpens(match, text, name)));

/** The namespace lets a user subscribe to a user-limited channel that lists the user. */
const maySubscribe = (caps, name) => grants(caps, 'sub', name) || /^[^$].*#.*ann/.test(name);

const follows = (pattern, name) => name.startsWith(pattern.slice(0, -1)) && !/^\$|#/.test(name)
  && namespaceOf(name) === namespaceOf(pattern);

/** The names among `names` for which the command succeeds. */
async function allowed(client, method, names) {
  const outcomes = await Promise.all(names.map((channel) => client.outcome(method, { channel })));
  assert.deepEqual(outcomes.filter((outcome) => outcome !== 'ok' && outcome !== 103), []);
  return names.filter((_, i) => outcomes[i] === 'ok');
}

/** Publishes in every channel, and returns what the client gets as "subscription channel". */
async function receivedBy(client, server) {
  await server.api('batch', { commands: CHANNELS.map((channel) => ({ publish: { channel, data: channel } })) });
  await client.sync();
  return client.pushes.splice(0).filter(({ pub }) => pub).map(({ channel, pub }) => `${channel} ${pub.data}`);
}

test('a token reads exactly what it is granted, before and after a refresh', async (t) => {
  const namespaces = ['aa', 'ab'].map((name) => ({ name, ...OPTIONS }));
  const server = await startServer(t, { channel: { without_namespace: OPTIONS, namespaces } });
  let throughPatterns = 0;

  for (const seed of SEEDS) {
    const dice = new Dice(seed);
    const [caps, nextCaps] = [0, 1].map(() => range(0, dice.below(4)).map(() => randomEntry(dice)));
    const story = `GYRE_SEED=${seed}: ${JSON.stringify({ caps, nextCaps })}`;
    const client = await server.connect({ claims: { caps } });

    for (const [method, capability] of [['history', 'hst'], ['presence', 'prs']]) {
      const expected = CHANNELS.filter((name) => grants(caps, capability, name));
      assert.deepEqual(await allowed(client, method, CHANNELS), expected, story);
    }
    const channels = await allowed(client, 'subscribe', CHANNELS);
    assert.deepEqual(channels, CHANNELS.filter((name) => maySubscribe(caps, name)), story);
    const patterns = await allowed(client, 'subscribe', PATTERNS);
    const followed = patterns.flatMap((pattern) =>
      CHANNELS.filter((name) => follows(pattern, name)).map((name) => [pattern, name]));
    assert.deepEqual(followed.filter(([, name]) => !grants(caps, 'sub', name)), [], story);
    throughPatterns += followed.length;

    const expected = [...channels.map((name) => [name, name]), ...followed].map((pair) => pair.join(' '));
    assert.deepEqual((await receivedBy(client, server)).sort(), expected.sort(), story);

    await client.result('refresh', { token: token({ caps: nextCaps }) });
    const leaked = (await receivedBy(client, server)).filter((pair) => !maySubscribe(nextCaps, pair.split(' ')[1]));
    assert.deepEqual(leaked, [], story);
    client.destroy();
  }
  assert.ok(SEEDS.length === 1 || throughPatterns > 100, `only ${throughPatterns} through patterns`);
});
