// What the benchmarks' command lines share.

/**
 * @param {string} flag
 * @param {string | undefined} text
 */
export function positive(flag, text) {
  const value = Number(text);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new Error(`--${flag} is '${text}'; it must be a number above 0`);
}

/**
 * @template Choice
 * @param {string} kind
 * @param {Map<string, Choice>} choices
 * @param {string} name
 */
export function named(kind, choices, name) {
  const choice = choices.get(name);
  if (choice) return choice;
  throw new Error(`no ${kind} '${name}'; choose from: ${[...choices.keys()].join(' ')}`);
}

/**
 * A fault is thrown where it is seen, mostly in a socket's callback, and ends the whole run.
 * Exiting ends the servers too.
 * @param {() => Promise<void>} main
 */
export function runCommand(main) {
  process.on('uncaughtException', (/** @type {NodeJS.ErrnoException} */ error) => {
    const remedy = error.code === 'EMFILE' ? '; raise `ulimit -n` to 16000, or lower --scale' : '';
    console.error(`bench: ${error.message}${remedy}`);
    process.exit(1);
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
  return main();
}
