// Runs the snippets of docs/clients.md, and the Python and Go of docs/backend.md, as they stand but
// for the port. The clients use the channels of the configuration that ./dev run writes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import YAML from 'yaml';
import {
  API_KEY, HISTORY, inProject, readProjectFile, signToken, startServer, tempDir,
} from '../../support/js/index.js';
import { BACKEND_ENV } from '../../support/js/recipes.js';
import { JAVA, PYTHON, Program, SOURCES } from './support/programs.js';

const PAGE = readProjectFile('docs/clients.md');
const BACKEND_PAGE = readProjectFile('docs/backend.md');
const { channel } = YAML.parse(readProjectFile('tools/development.yaml'));
const CHANNEL = 'chat:lobby';

/** How to run a piece of code, by the language of its fence. */
const COMMANDS = {
  js: (t, code) => [process.execPath, '--input-type=module', '--eval', code],
  python: (t, code) => [...PYTHON, '-c', code],
  java: (t, code) => [...JAVA, `${tempDir(t, { 'Chat.java': code })}/Chat.java`],
  // Not `go run`, whose child would outlive it.
  go(t, code) {
    const directory = tempDir(t, { 'chat.go': code });
    const build = ['build', '-o', `${directory}/chat`, `${directory}/chat.go`];
    execFileSync('go', build, { cwd: `${SOURCES}/go` });
    return [`${directory}/chat`];
  },
};

/** Starts the first snippet under `heading` in the text of a `page`. */
function runSnippet(t, server, heading, page = PAGE) {
  const section = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  const [, language, code] = section.match(/^```(\w+)\n(.*?)^```$/ms);
  const command = COMMANDS[language](t, code.replaceAll(':8000/', `:${server.port}/`));
  const env = { TOKEN: signToken({ sub: 'ann' }), API_KEY, ...BACKEND_ENV };
  return new Program(t, command, { cwd: inProject('.'), env });
}

for (const platform of ['JavaScript', 'Java and Android', 'Python', 'Go']) {
  test(`the ${platform} snippet publishes and receives`, async (t) => {
    const server = await startServer(t, { channel });
    const bob = await server.connect({ user: 'bob', channels: [CHANNEL] });

    const snippet = runSnippet(t, server, platform);
    await snippet.printed('received');
    await bob.publish(CHANNEL, { text: 'Welcome' });
    await snippet.printed('received', 2);

    assert.match(snippet.lines.join('\n'), /^received .*Hello.*\nreceived .*Welcome.*$/);
  });
}

test('the cent snippet publishes', async (t) => {
  const server = await startServer(t, { channel });
  await runSnippet(t, server, 'cent').finished();

  const { publications } = await server.result('history', { channel: CHANNEL, limit: -1 });
  assert.deepEqual(publications.map(({ data }) => data), [{ text: 'Hello from the backend' }]);
});

for (const language of ['Python', 'Go']) {
  test(`the ${language} backend signs a token and publishes`, async (t) => {
    const server = await startServer(t, { channel: { namespaces: [{ name: 'news', ...HISTORY }] } });

    const [token] = await runSnippet(t, server, language, BACKEND_PAGE).finished();

    await (await server.open()).connect({ token });
    const { connections } = await server.result('connections', { user: 'ann' });
    assert.equal(Object.keys(connections).length, 1);
    const { publications } = await server.result('history', { channel: 'news:today', limit: -1 });
    assert.deepEqual(publications.map(({ data }) => data), [{ text: 'Hello' }]);
  });

  test(`the ${language} backend reports a refusal`, async (t) => {
    const backend = runSnippet(t, await startServer(t), language, BACKEND_PAGE);

    assert.equal(await backend.exited(), 1);
    assert.match(backend.stderr, /publish: 404 .*unknown channel/);
  });
}

test('the page names the versions that are run', () => {
  const read = (file) => readFileSync(`${SOURCES}/${file}`, 'utf8');
  const requirements = read('python/requirements.txt');
  const versions = {
    centrifuge: JSON.parse(readProjectFile('package.json')).devDependencies.centrifuge,
    'centrifuge-java': read('java/pom.xml').match(/centrifuge-java<.*\s*<version>(.*)</)[1],
    'centrifuge-python': requirements.match(/^centrifuge-python==(.*)/m)[1],
    'centrifuge-go': read('go/go.mod').match(/centrifuge-go v(.*)/)[1],
    cent: requirements.match(/^cent==(.*)/m)[1],
  };
  for (const [sdk, version] of Object.entries(versions)) {
    assert.ok(PAGE.includes(`${sdk}\` | ${version} |`), `${sdk} ${version} is not in the table`);
  }
});
