import { test } from 'node:test';
import { allSettledOrThrow, defer } from '../../../support/js/index.js';
import { startRedis } from '../../../support/js/redis/index.js';
import { startRecordingBackend } from './backend.js';
import { WEBSOCKET, configFor } from './carriers.js';
import { PROGRAMS, startProgram } from './servers.js';
import { Stage } from './stage.js';
import { compare, print } from './transcript.js';

/**
 * A Stage on a fresh server, both of which last until test `t` ends. If `config` is a function,
 * the Stage has a backend of its own, and the function makes the options from that one's URL.
 * If the options choose the Redis engine and give no address, the Stage has a `redis` of its own.
 */
export async function setStage(t, program, config, over) {
  const backend = typeof config === 'function' ? await startRecordingBackend(t) : undefined;
  const options = { ...configFor(over), ...(backend ? config(backend.url) : config) };
  const needsRedis = options['engine.type'] === 'redis' && !options['engine.redis.address'];
  const redis = needsRedis ? await startRedis(t) : undefined;
  if (redis) options['engine.redis.address'] = redis.server.address;
  const stage = new Stage(await startProgram(t, program, options), over, { backend, redis });
  defer(t, () => stage.destroy());
  return stage;
}

async function play(t, program, config, over, script) {
  const stage = await setStage(t, program, config, over);
  const failure = await script(stage).then(
    () => undefined,
    (error) => error,
  );
  return { steps: stage.transcript.steps, failure };
}

function problemsOf(centrifugo, gyre, shows) {
  const problems = compare(centrifugo.steps, gyre.steps);
  for (const [name, { steps, failure }] of Object.entries({ Centrifugo: centrifugo, Gyre: gyre })) {
    if (!failure) continue;
    problems.push(
      `${name} stopped after step ${steps.length}, ${steps.at(-1)?.label}: ${failure.stack}`,
    );
  }
  if (problems.length > 0) return problems;

  if (centrifugo.steps.length !== gyre.steps.length) return ['the two took different paths'];
  const seen = JSON.stringify(centrifugo.steps.map((step) => step.seen));
  const pattern = (sign) => (typeof sign === 'number' ? `"(code|status)":${sign}\\b` : sign);
  return shows.filter((sign) => !seen.match(pattern(sign))).map((sign) => `never showed ${sign}`);
}

/**
 * Declares a test for each carrier in `over`: `script` is played on a fresh Centrifugo and a fresh
 * Gyre, both given `config`, and the two transcripts must be equal.
 *
 * Two servers also agree when a mistake in the script has both refuse everything. So `shows` lists
 * what the conversation is about, as codes, HTTP statuses and patterns that it must contain.
 */
export function conversation(name, { config, over = WEBSOCKET, shows, hint }, script) {
  for (const carrier of over) {
    test(`${name} [${carrier}]`, async (t) => {
      const plays = Object.values(PROGRAMS).map((program) =>
        play(t, program, config, carrier, script),
      );
      const [centrifugo, gyre] = await allSettledOrThrow(plays);
      if (process.env.GYRE_INTEROP_PRINT) console.log(print(centrifugo.steps));

      const problems = problemsOf(centrifugo, gyre, shows);
      if (problems.length === 0) return;
      const MAX_SHOWN = 12;
      const omitted = problems.splice(MAX_SHOWN).length;
      const report = [...problems, omitted > 0 && `and ${omitted} more`, hint].filter(Boolean);
      throw new Error(`the conversation failed:\n\n${report.join('\n\n')}\n`);
    });
  }
}
