// The image "gyre" of the Buildah store GYRE_IMAGES, started by the rules of `docker run`.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { defer } from '../support/js/cleanup.js';
import { Sandbox } from './sandbox.js';

const store = process.env.GYRE_IMAGES;

const buildah = (...args) =>
  execFileSync('buildah', ['--root', store, '--runroot', `${store}.run`, ...args], { encoding: 'utf8' }).trim();

export const image = JSON.parse(buildah('inspect', '--type', 'image', 'gyre')).Docker.config;

/** What runs a command as "user" or "user:group". Only the first gets the user's other groups. */
function switchTo(root, identity) {
  const [user, group] = String(identity).split(':');
  const entry = readFileSync(`${root}/etc/passwd`, 'utf8').split('\n').map((line) => line.split(':'))
    .find(([name, , uid]) => name === user || uid === user);
  const groups = entry && !group ? '--init-groups' : '--clear-groups';
  return ['setpriv', `--reuid=${user}`, `--regid=${group ?? entry?.[3] ?? 0}`, groups, '--no-new-privs'];
}

/** Other options go to Sandbox.start(). */
export async function run(t, { entrypoint = image.Entrypoint, command = [], user = image.User, env, volumes, ...rest }) {
  const name = buildah('from', '--pull-never', 'gyre');
  defer(t, () => buildah('rm', name));
  const root = buildah('mount', name);
  const ownVolumes = Object.keys(image.Volumes).map((path) => [path, root + path]);
  return Sandbox.start(t, {
    root,
    command: [...entrypoint, ...command],
    cwd: image.WorkingDir,
    env: { ...Object.fromEntries(image.Env.map((variable) => variable.split('='))), ...env },
    prefix: switchTo(root, user),
    volumes: volumes ?? Object.fromEntries(ownVolumes),
    ...rest,
  });
}

/** Runs a Compose `healthcheck.test`, by default the image's own. */
export function checkHealth(container, [kind, ...command] = image.Healthcheck.Test) {
  return container.exec(...(kind === 'CMD-SHELL' ? ['/bin/sh', '-c'] : []), ...command);
}
