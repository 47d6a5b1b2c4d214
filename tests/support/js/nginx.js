import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { defer } from './cleanup.js';
import { inProject, snippet, tempDir } from './files.js';
import { Process } from './process.js';

// Where ./dev unpacks it, if the system has none.
const UNPACKED = inProject('build/nginx/usr/sbin');

/**
 * Puts nginx before `servers`, one or a list, until test `t` ends. It is configured as in a `page` of
 * docs/, with each key of `changes` replaced. Returns `{ socket, logs }`: the path of the Unix socket
 * on which it listens, since it cannot be asked to find a free port, and a function that gives all
 * that it has logged.
 */
export async function startNginx(t, servers, { cert, key }, { page = 'transports.md', changes } = {}) {
  const directory = tempDir(t, { 'cert.pem': cert, 'key.pem': key });
  const socket = path.join(directory, 'nginx.sock');
  const block = snippet(page, 'nginx', {
    'listen 443': `listen unix:${socket}`,
    '/etc/ssl/gyre': directory,
    ...changes,
  });
  const forEachServer = (line) =>
    [servers].flat().map(({ port }) => line.replace(':8000', `:${port}`)).join('\n');
  const documented = block
    .replace(/^.*127\.0\.0\.1:8000.*$/gm, forEachServer)
    .replaceAll('/var/log/nginx', directory);
  const ownDirectories = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    .map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(path.join(directory, 'nginx.conf'), `
    daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr notice;
    events {}
    http {
      access_log off;
      ${ownDirectories.join('\n')}
      ${documented}
    }`);

  const nginx = new Process(['nginx', '-p', directory, '-c', 'nginx.conf', '-e', 'stderr'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin:${UNPACKED}` },
  });
  defer(t, () => nginx.stop('SIGTERM'));
  // It logs its limits once it is listening.
  await nginx.until(() => nginx.stderr.includes('getrlimit'), 'nginx to listen');

  function logs() {
    const files = readdirSync(directory).filter((name) => name.endsWith('.log'));
    return nginx.stderr + files.map((name) => readFileSync(path.join(directory, name), 'utf8')).join('');
  }
  return { socket, logs };
}
