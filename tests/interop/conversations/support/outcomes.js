// How a conversation turned out, in brief.
import { launch } from './servers.js';

/** The code of a refusal, or of the end of a connection; 0 for success. */
export const codeOf = (event) => event?.error?.code ?? event?.closed?.code ?? 0;

/** Runs the program with these files in its directory: 'listens', or its exit status. */
export async function outcomeOf({ t, program }, options) {
  const { port, process } = await launch(t, program, options);
  return port ? 'listens' : process.status;
}

export const configFile = (config) => ({ 'config.json': JSON.stringify(config) });
