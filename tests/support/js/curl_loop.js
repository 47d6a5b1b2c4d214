// The shell loop of docs/event-source.md, which resumes a stream with curl.
import { defer } from './cleanup.js';
import { snippet } from './files.js';
import { Process } from './process.js';

/**
 * Runs the loop against `origin` until test `t` ends. `env` has its TOKEN. The Process has a kill()
 * that ends curl too. Unless `pauses` is set, its `sleep` returns at once.
 */
export function startCurlLoop(t, origin, env, { pauses = false } = {}) {
  const loop = snippet('event-source.md#Resuming with curl', 'bash', { 'https://gyre.example.com': origin });
  const script = pauses ? loop : `sleep() { :; }\n${loop}`;
  // With setsid, the shell leads a process group of its own.
  const shell = new Process(['setsid', 'bash', '-c', script], { env: { no_proxy: '*', ...env } });
  shell.kill = () => {
    try {
      if (shell.status === undefined) process.kill(-shell.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    return shell.exited();
  };
  defer(t, shell.kill);
  return shell;
}
