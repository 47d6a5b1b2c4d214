// How the tests and the benchmarks run PostgreSQL's programs.
import { chownSync, existsSync, readdirSync } from 'node:fs';
import path from 'node:path';

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
const NOBODY = process.getuid?.() === 0 ? 65534 : undefined;

/**
 * The path of one of its programs. Debian keeps them off the path, and ./dev adds them if it has
 * had to unpack them.
 * @param {string} name
 */
export function postgresProgram(name) {
  const installed = '/usr/lib/postgresql';
  const versions = existsSync(installed) ? readdirSync(installed).sort((a, b) => Number(b) - Number(a)) : [];
  const found = [...String(process.env.PATH).split(':'), ...versions.map((version) => `${installed}/${version}/bin`)]
    .find((directory) => ['postgres', 'initdb', 'psql'].every((each) => existsSync(path.join(directory, each))));
  if (!found) throw new Error('PostgreSQL is not installed; ./dev setup provides it');
  return path.join(found, name);
}

/**
 * The command line of one of its programs, for an unprivileged user. That user keeps the right to
 * read any file, as the programs may have been unpacked under root's home.
 * @param {string} name
 * @param {string[]} args
 */
export function unprivileged(name, ...args) {
  const program = postgresProgram(name);
  if (NOBODY === undefined) return [program, ...args];
  const mayRead = program.startsWith('/usr/') ? [] : ['--inh-caps=+dac_override', '--ambient-caps=+dac_override'];
  return ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups', ...mayRead, program, ...args];
}

/**
 * Makes that user the owner of `file`, and returns it.
 * @param {string} file
 */
export function giveToServer(file) {
  if (NOBODY !== undefined) chownSync(file, NOBODY, NOBODY);
  return file;
}
