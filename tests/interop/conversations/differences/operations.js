// Differences in metrics, the admin routes and reloading.
import { writeFileSync } from 'node:fs';
import { API_KEY, STANDARD, launch, tempDir, until } from '../support/index.js';

const ADMIN = { ...STANDARD, 'admin.enabled': true, 'admin.password': 'p', 'admin.secret': 's' };

const offer = async (s, password, headers) =>
  (await s.request('POST', `/admin/auth?password=${password}`, { headers })).status;

const statusOf = async (s, method, path, headers, body) =>
  (await s.request(method, path, { headers, body })).status;

export const OPERATIONS_DIFFERENCES = [
  {
    subject: '`prometheus.native_histograms`',
    config: { ...STANDARD, prometheus: { enabled: true, native_histograms: true } },
    async play(s) {
      await s.publish('a', 1);
      const { body } = await s.request('GET', '/metrics');
      return /^centrifugo_api_command_duration_seconds_histogram_bucket.*le="0\.005"/m.test(body);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'A sixth attempt at the admin password',
    config: ADMIN,
    async play(s) {
      for (let i = 0; i < 5; i++) await offer(s, 'wrong');
      return offer(s, 'p');
    },
    centrifugo: 200,
    gyre: 429,
  },
  {
    subject: "An admin request from another origin's page",
    config: ADMIN,
    play: (s) => offer(s, 'p', { Origin: 'http://elsewhere.example' }),
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: "A request from another origin's page, with `http_api.insecure`",
    config: { 'http_api.insecure': true },
    play: (s) => statusOf(s, 'POST', '/api/info', { Origin: 'http://elsewhere.example' }, '{}'),
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: 'An unlisted host name, with `admin.insecure`',
    config: { ...ADMIN, 'admin.insecure': true },
    play: (s) => statusOf(s, 'GET', '/admin/init', { Host: 'rebound.example' }),
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: 'A public address at `/metrics`, or at another [endpoint without a key](tls.md#endpoints-without-a-key)',
    config: { 'prometheus.enabled': true },
    play: (s) => statusOf(s, 'GET', '/metrics', { 'X-Forwarded-For': '203.0.113.7' }),
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: 'A new `http_api.key`, after `SIGHUP`',
    bare: true,
    async play({ t, program }) {
      const file = `${tempDir(t)}/config.json`;
      const write = (key, namespaces) =>
        writeFileSync(file, JSON.stringify({ http_api: { key }, channel: { namespaces } }));
      write(API_KEY, []);
      const server = await launch(t, program, { args: [`--config=${file}`] });
      async function publishes(key) {
        const params = { channel: 'added:a', data: 1 };
        const headers = { 'X-API-Key': key };
        return (await server.post('/api/publish', params, { headers })).body.includes('result');
      }
      await publishes(API_KEY);

      // The new namespace shows that the reload has happened.
      write('new', [{ name: 'added' }]);
      return until(async () => {
        server.process.signal('SIGHUP');
        return ((await publishes('new')) && 'new') || ((await publishes(API_KEY)) && 'old');
      }, 'the reload');
    },
    centrifugo: 'old',
    gyre: 'new',
  },
];
