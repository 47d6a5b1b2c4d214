// The configuration of "Tenants" in docs/recipes.md: two tenants on two nodes, with the official SDK.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import {
  FORMATS, LEEWAY_S, onRedis, snippet, startNodes, token, unixTime, wildcards,
} from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

const { channel } = YAML.parse(snippet('recipes.md#Tenants', 'yaml'));
const memberOf = (org) => ({ caps: [wildcards(['sub', 'pub', 'hst', 'prs'], `doc:${org}:*`)] });

/** The code with which the SDK gives up a subscription to `name`. */
function refusalOf(client, name) {
  const subscription = client.sdk.newSubscription(name);
  subscription.subscribe();
  return new Promise((resolve) => subscription.on('unsubscribed', ({ code }) => resolve(code)));
}

async function start(t) {
  const config = { ...(await onRedis(t)), channel };
  return startNodes(t, config, config);
}

for (const format of FORMATS) {
  test(`${format}: one token opens all of a tenant's channels, and none of another's`, async (t) => {
    const [a, b] = await start(t);
    const connect = (node, user, org) => SdkClient.connect(node, { format, user, claims: memberOf(org) });
    const [ann, bob, eve] = [await connect(a, 'ann', 'org-4'), await connect(b, 'bob', 'org-4'), await connect(b, 'eve', 'org-42')];
    const plan = await ann.subscribe('doc:org-4:plan', { recoverable: true });
    const [ours, theirs] = [await bob.subscribe('doc:org-4:*'), await eve.subscribe('doc:org-42:*')];

    for (const name of ['doc:org-4:plan', 'doc:org-4:*', 'doc:org-4*', 'doc:*']) {
      assert.equal(await refusalOf(eve, name), 103, name);
    }
    await assert.rejects(eve.publish('doc:org-4:plan', 'intruding'), { code: 103 });
    await assert.rejects(eve.sdk.history('doc:org-4:plan', { limit: 9 }), { code: 103 });
    await assert.rejects(eve.sdk.presence('doc:org-4:plan'), { code: 103 });

    await ann.publish('doc:org-4:plan', 'from ann');
    await bob.publish('doc:org-4:plan', 'from bob');
    await a.publish('doc:org-4:notes', 'ours');
    await a.publish('doc:org-42:notes', 'theirs');

    assert.deepEqual(await plan.nextPayloads(1), ['from bob']);
    assert.deepEqual(await ours.nextPayloads(2), ['from ann', 'ours']);
    assert.deepEqual(ours.events.publication.map(({ tags }) => tags.$channel), ['doc:org-4:plan', 'doc:org-4:notes']);
    assert.deepEqual(await theirs.nextPayloads(1), ['theirs']);
    assert.deepEqual(await bob.sdk.presenceStats('doc:org-4:plan'), { numClients: 1, numUsers: 1 });

    ann.sdk.disconnect();
    await b.publish('doc:org-4:plan', 'while away');
    await ann.reconnect();
    assert.deepEqual(await plan.nextPayloads(1), ['while away']);
  });
}

test('a user who has left the tenant is unsubscribed at the next refresh', async (t) => {
  const [a] = await start(t);
  let leave;
  const hasLeft = new Promise((resolve) => (leave = resolve));
  const ann = await SdkClient.connect(a, {
    user: 'ann',
    claims: { ...memberOf('org-4'), exp: unixTime(LEEWAY_S) },
    getToken: () => hasLeft.then(() => token(memberOf('org-5'))),
  });
  const all = await ann.subscribe('doc:org-4:*');
  leave();

  assert.equal((await all.next('unsubscribed')).code, 2000);
  await ann.subscribe('doc:org-5:*');
  assert.equal(ann.events.connected.length, 1);
});
