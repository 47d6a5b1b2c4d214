// @ts-check
// What a server's owners do to it: reloads, and calls that look at it.
import assert from 'node:assert/strict';
import { editConfig, reload, scrape } from '../support/js/index.js';

/**
 * @typedef {import('./node.js').Node} Node
 * @typedef {import('./run.js').Run} Run
 */

const RELOAD_REST_MS = 4000;
const CALL_REST_MS = 500;

/**
 * Each reload replaces a namespace, a secret, an origin and the certificate. Every third has an
 * error too, and must be refused.
 * @param {Run} run
 * @param {Node} node
 */
export async function reloadOften(run, { server, certificates }) {
  run.require(['reloads: applied', 'reloads: refused']);
  const dice = run.dice('reloads');
  for (let round = 1; !run.ending; ++round) {
    const valid = round % 3 !== 2;
    const name = run.freshName();
    editConfig(server, (/** @type {any} */ { channel, client, http_server }) => {
      if (round > 1) channel.namespaces.pop();
      channel.namespaces.push({ name, presence: true, history_size: valid ? 0 : -1 });
      client.token.hmac_previous_secret_key = `the secret of ${name}`;
      client.allowed_origins = [`https://${name}.example.com`];
      Object.assign(http_server, certificates[round % certificates.length]);
    });
    const { ok, problems } = await reload(server);
    assert.ok(ok === valid, ok ? 'a wrong file was reloaded' : `a reload failed: ${problems}`);
    run.count(ok ? 'reloads: applied' : 'reloads: refused');
    await run.pace(dice.between(0, RELOAD_REST_MS));
  }
}

/**
 * Makes an API call on a connection of its own. No part of it may fail.
 * @param {Node['api']} api
 * @param {string} method
 * @param {object} params
 */
async function callAlone(api, method, params) {
  const answer = JSON.stringify(await api.api(method, params, { agent: false }));
  assert.ok(!answer.includes('"error":'), `${method} was answered with ${answer.slice(0, 300)}`);
}

/**
 * @param {Run} run
 * @param {Node} node
 */
export async function callOften(run, { api }) {
  /** @type {Record<string, () => object>} */
  const params = {
    info: () => ({}),
    channels: () => ({ pattern: 'room:*' }),
    presence: () => ({ channel: 'room:a' }),
    presence_stats: () => ({ channel: 'room:b' }),
    history: () => ({ channel: 'news:a', limit: -1 }),
    broadcast: () => ({ channels: [1, 2, 3].map(() => `brief:${run.freshName()}`), data: {} }),
  };
  const methods = [...Object.keys(params), 'metrics'];
  run.require(methods.map((method) => `calls: ${method}`));
  const dice = run.dice('calls');
  const nextMethod = dice.deck(methods);
  while (!run.ending) {
    const method = nextMethod();
    if (method === 'metrics') await scrape(api);
    else await callAlone(api, method, params[method]());
    run.count(`calls: ${method}`);
    await run.pace(dice.between(0, CALL_REST_MS));
  }
}
