// Runs the Node.js code of docs/backend.md, and the configuration, backend and page of each recipe.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { EventSource } from 'eventsource';
import YAML from 'yaml';
import {
  DEADLINE_MS, HISTORY, Process, defer, signToken, snippet, snippets, startServer, until,
} from '../support/js/index.js';
import { BACKEND_ENV, loadBackend, loadPage, nodeProject } from '../support/js/recipes.js';
import { newSdk } from '../support/js/sdk.js';

const becomes = (read, expected) =>
  until(() => isDeepStrictEqual(read(), expected), `${read} to be ${JSON.stringify(expected)}`);

/** A server with the recipe's configuration, its backend, and a function that opens its page. */
async function startRecipe(t, heading, backendScope) {
  const server = await startServer(t, YAML.parse(snippet(`recipes.md#${heading}`, 'yaml')));
  const backend = await loadBackend(t, server, heading, backendScope);

  async function openPage(token, scope) {
    const options = { token, timeout: DEADLINE_MS, minReconnectDelay: 10, maxReconnectDelay: 100 };
    const client = newSdk(server.websocketUrl, 'json', options);
    defer(t, () => client.disconnect());
    const page = await loadPage(t, heading, { client, ...scope });
    client.connect();
    await client.ready();
    await Promise.all(Object.values(client.subscriptions()).map((subscription) => subscription.ready()));
    return { client, ...page };
  }
  return { server, backend, openPage };
}

function runNodeBackend(t, server) {
  const [library, main] = snippets('backend.md#Node.js', 'js');
  const cwd = nodeProject(t, { 'gyre.mjs': library.replace(':8000/', `:${server.port}/`), 'main.mjs': main });
  return new Process([process.execPath, 'main.mjs'], { cwd, env: BACKEND_ENV }).finished();
}

test('the Node.js backend signs a token and publishes', async (t) => {
  const server = await startServer(t, { channel: { namespaces: [{ name: 'news', ...HISTORY }] } });

  const { status, stdout } = await runNodeBackend(t, server);

  assert.equal(status, 0);
  await (await server.open()).connect({ token: stdout.trim() });
  assert.equal(Object.keys((await server.result('connections', { user: 'ann' })).connections).length, 1);
  const { publications } = await server.result('history', { channel: 'news:today', limit: -1 });
  assert.deepEqual(publications.map(({ data }) => data), [{ text: 'Hello' }]);
});

test('the Node.js backend reports a refusal', async (t) => {
  const { status, stderr } = await runNodeBackend(t, await startServer(t));

  assert.equal(status, 1);
  assert.match(stderr, /publish: 404 .*unknown channel/);
});

test("notifications reach all of a user's tabs, also after a drop, and nobody else", async (t) => {
  const { backend, openPage } = await startRecipe(t, 'Notifications');
  async function openTab(user) {
    const shown = [];
    const scope = { show: (text) => shown.push(text), loadUnreadFromBackend: () => shown.push('unread') };
    return { shown, ...(await openPage(signToken({ sub: user }), scope)) };
  }
  const [phone, laptop, bob] = [await openTab('ann'), await openTab('ann'), await openTab('bob')];

  phone.client.disconnect();
  await backend.notify('ann', 'for ann');
  await backend.notify('bob', 'for bob');
  phone.client.connect();

  for (const tab of [phone, laptop]) await becomes(() => tab.shown, ['unread', 'for ann']);
  await becomes(() => bob.shown, ['unread', 'for bob']);
  const intrusion = bob.client.newSubscription('inbox:#ann');
  intrusion.subscribe();
  assert.equal((await new Promise((resolve) => intrusion.on('unsubscribed', resolve))).code, 103);
});

test('the chat shows earlier and new messages, who is online, and who is typing', async (t) => {
  const { backend, openPage } = await startRecipe(t, 'Chat with typing and presence');
  async function join(user) {
    const view = { messages: [], online: [], typing: [] };
    const page = await openPage(await backend.chatToken(user, ['lobby']), {
      clearMessages: () => (view.messages = []),
      showMessage: (sender, text) => view.messages.push(`${sender}: ${text}`),
      showOnline: (users) => (view.online = [...users].sort()),
      showTypingForThreeSeconds: (typist) => view.typing.push(typist),
    });
    return { view, ...page };
  }
  const ann = await join('ann');
  await ann.send('one');
  await ann.send('two');
  const bob = await join('bob');
  await Promise.all([bob.onKeystroke(), bob.onKeystroke()]);
  await bob.send('three');

  const messages = ['ann: one', 'ann: two', 'bob: three'];
  await becomes(() => ann.view, { messages, online: ['ann', 'bob'], typing: ['bob'] });
  await becomes(() => bob.view, { messages, online: ['ann', 'bob'], typing: [] });
  await assert.rejects(bob.client.publish('chat:staff', {}), { code: 103 });

  bob.client.disconnect();
  await becomes(() => ann.view.online, ['ann']);
  await ann.send('four');
  bob.client.connect();
  await becomes(() => bob.view.messages, [...messages, 'ann: four']);
});

test('the board misses no change around its snapshot, and reloads only if recovery fails', async (t) => {
  const rows = new Map();
  const database = {
    allTasks: () => [...rows.values()],
    saveTask: (id, title) => rows.set(id, { id, title, version: (rows.get(id)?.version ?? 0) + 1 }).get(id),
  };
  const { server, backend, openPage } = await startRecipe(t, 'A snapshot, then changes', { database });
  const rendered = [];
  let snapshots = 0;
  const { client } = await openPage(signToken({ sub: 'ann' }), {
    render: (tasks) => rendered.push([...tasks.values()].map(({ title }) => title).join()),
    async fetchSnapshotFromBackend() {
      if (++snapshots > 1) return backend.snapshot();
      const stored = database.saveTask(1, 'in both');
      const snapshot = await backend.snapshot();
      await server.publish('board:main', stored);
      await backend.updateTask(1, 'after');
      return snapshot;
    },
  });
  await becomes(() => rendered, ['in both', 'after']);

  client.disconnect();
  await backend.updateTask(2, 'recovered');
  client.connect();
  await becomes(() => rendered.at(-1), 'after,recovered');
  assert.equal(snapshots, 1);

  client.disconnect();
  await backend.updateTask(2, 'reloaded');
  await server.result('history_remove', { channel: 'board:main' });
  client.connect();
  await becomes(() => rendered.at(-1), 'after,reloaded');
  assert.equal(snapshots, 2);
});

test("a tenant's page follows its own documents and no others", async (t) => {
  const { server, backend, openPage } = await startRecipe(t, 'Tenants');
  const view = { applied: [], unread: [], reloads: 0 };
  await openPage(await backend.tenantToken('ann', 'org-42'), {
    apply: (data) => view.applied.push(data),
    markUnread: (channel) => view.unread.push(channel),
    reloadDocumentList: () => view.reloads++,
  });

  for (const name of ['org-4.plan', 'org-42.notes', 'org-42.plan']) await server.publish(`doc:${name}`, name);

  const unread = ['doc:org-42.notes', 'doc:org-42.plan'];
  await becomes(() => view, { applied: ['org-42.plan'], unread, reloads: 1 });
  const neighbour = await server.open();
  await neighbour.connect({ token: await backend.tenantToken('eve', 'org-4') });
  await neighbour.subscribe('doc:org-4.plan');
  assert.equal(await neighbour.refusal('subscribe', { channel: 'doc:org-42.plan' }), 103);
  assert.throws(() => backend.tenantToken('eve', '*'), /must not contain/);
});

test('a streamed answer is read as it comes, and whole again after a reload', async (t) => {
  const heading = 'A streamed answer';
  const { server, backend } = await startRecipe(t, heading);
  const url = await backend.answerUrl('ann', 'answer:7');
  async function read() {
    const view = { text: '' };
    await loadPage(t, heading, {
      url,
      append: (text) => (view.text += text),
      finish: (ending) => (view.ending = ending),
      EventSource: class extends EventSource {
        constructor(address) {
          super(address);
          defer(t, () => this.close());
        }
      },
    });
    await becomes(() => view, { text: 'one two', ending: 'done' });
  }

  const live = read();
  await server.untilSubscribers('answer:7', 1);
  await backend.streamAnswer('answer:7', ['one', ' two']);
  await live;
  await read();
});
