import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { defer } from './cleanup.js';
import { inProject, snippet, tempDir } from './files.js';
import { Process } from './process.js';

// Where ./dev unpacks it, if the system has none.
const UNPACKED = inProject('build/nginx/usr/sbin');

/**
 * Puts nginx before `server` until test `t` ends, configured as in a `page` of docs/. Returns the
 * path of the Unix socket on which it listens, since it cannot be asked to find a free port.
 */
export async function startNginx(t, server, { cert, key }, page = 'transports.md') {
  const directory = tempDir(t, { 'cert.pem': cert, 'key.pem': key });
  const socket = path.join(directory, 'nginx.sock');
  const documented = snippet(page, 'nginx', {
    '127.0.0.1:8000': `127.0.0.1:${server.port}`,
    'listen 443': `listen unix:${socket}`,
    '/etc/ssl/gyre': directory,
  });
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
  return socket;
}
