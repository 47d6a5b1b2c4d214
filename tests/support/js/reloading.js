// Changing the configuration of a running server.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';

/** Replaces a file in the server's directory. */
export function put(server, name, content) {
  writeFileSync(path.join(server.directory, name), content);
}

/** Lets `edit` change the server's configuration file, which it gets as an object. */
export function editConfig(server, edit) {
  const config = JSON.parse(readFileSync(path.join(server.directory, 'config.json'), 'utf8'));
  edit(config);
  put(server, 'config.json', JSON.stringify(config));
}

/**
 * Sends SIGHUP, after editConfig() if there is an `edit`, and returns what the log says of it:
 * `{ ok, applied, deferred, problems }`.
 */
export async function reload(server, edit) {
  if (edit) editConfig(server, edit);
  const { process } = server;
  const from = process.stderr.lastIndexOf('\n') + 1;
  process.signal('SIGHUP');
  const lines = await process.until(
    () => process.stderr.slice(from).match(/^[^]*?"configuration (not )?reloaded.*\n/)?.[0],
    'the end of the reload',
  );
  const entries = lines.trim().split('\n').map((line) => JSON.parse(line));
  const all = (text, field) => entries.filter(({ message }) => message === text).map((e) => e[field]);
  return {
    ok: entries.at(-1).message === 'configuration reloaded',
    applied: all('change applied', 'key').sort(),
    deferred: all('change needs a restart', 'key').sort(),
    problems: all('configuration', 'problem'),
  };
}
