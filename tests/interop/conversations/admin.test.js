import { FORM, STANDARD, conversation } from './support/index.js';

const over = ['json'];
const ON = { ...STANDARD, 'admin.enabled': true };
const config = {
  ...ON,
  'admin.password': 'p w',
  'admin.secret': 's',
  'admin.handler_prefix': '/ops',
};

const multipart = (password) => ({
  headers: { 'Content-Type': 'multipart/form-data; boundary=b' },
  body: `--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n${password}\r\n--b--\r\n`,
});

/** Tokens are opaque, and Gyre adds a cookie: the status and the body's shape go on record. */
async function offer(s, target, options) {
  const { status, headers, body } = await s.request('POST', target, options);
  const shape = body.replace(/(?<="token":")[^"]+/, '…');
  await s.note(['POST', target], { status, type: headers['content-type'], shape });
  return status === 200 && JSON.parse(body).token;
}

conversation('signing in', { config, over, shows: [200, 400, 404, 405] }, async (s) => {
  // Never five wrong ones in a row, after which Gyre would differ.
  for (const [query, options] of [
    ['', { headers: FORM, body: 'password=p+w' }],
    ['', { headers: FORM, body: 'password=wrong' }],
    ['', { body: 'password=p+w' }],
    ['', {}],
    ['?password=p%20w', {}],
    ['?password=p%20w', { headers: FORM, body: 'password=wrong' }],
    ['?password=wrong', multipart('p w')],
    ['', multipart('wrong')],
    ['', multipart('p w')],
    ['?password=wrong', { headers: FORM, body: 'password=p+w' }],
  ]) {
    await offer(s, `/ops/admin/auth${query}`, options);
  }
  for (const route of ['auth', 'api', 'nothing']) await s.http('GET', `/ops/admin/${route}`);
  await s.http('GET', '/admin/init');
});

conversation(
  'the admin API',
  { config, over, shows: [401, 102, 'authenticated":true'] },
  async (s) => {
    const token = await offer(s, '/ops/admin/auth?password=p+w');
    await s.connect('ann');
    const commands = [
      { id: 1, method: 'subscribe', params: { user: 'ann', channel: 'a' } },
      { id: 2, method: 'channels', params: {} },
      { method: 'history', params: { channel: 'nowhere:a' } },
    ];
    for (const form of [
      '',
      '%',
      'token',
      'token %x',
      'apikey %',
      'token % a',
      'token %',
      'TOKEN  %',
    ]) {
      const headers = form ? { Authorization: form.replace('%', token) } : {};
      await s.step(`Authorization: ${form}`, async () => {
        for (const method of ['GET', 'POST']) await s.http(method, '/ops/admin/init', { headers });
        for (const command of commands.slice(form === 'token %' ? 0 : 1)) {
          await s.http('POST', '/ops/admin/api', { headers, body: JSON.stringify(command) });
        }
      });
    }
  },
);

const insecure = { ...ON, 'admin.insecure': true };

conversation(
  'insecure admin',
  { config: insecure, over, shows: ['insecure":true', 400] },
  async (s) => {
    await s.http('GET', '/admin/init');
    await offer(s, '/admin/auth');
    for (const body of ['{"method":"channels","params":{}}', '', '{']) {
      await s.http('POST', '/admin/api', { body });
    }
  },
);

conversation('admin with no password', { config: ON, over, shows: [400, 401] }, async (s) => {
  await s.http('GET', '/admin/init');
  await offer(s, '/admin/auth?password=');
  await s.http('POST', '/admin/api', { headers: { Authorization: 'token a' }, body: '{}' });
});
