// Runs clang-tidy on the given files, several at once, skipping those known to be clean.
//
//   node tools/tidy.js [--jobs N] [--strict] FILE...
//
// Needs the compile database of the CMake preset "lint"; `./dev tidy` makes it and calls this.
// With --strict a warning is a failure.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const TIDY = 'clang-tidy-22';
const TIDY_OPTIONS = [
  '--quiet',
  '--experimental-custom-checks',
  '--extra-arg=-Wno-unknown-warning-option',
];
const ROOT = path.dirname(path.dirname(fileURLToPath(import.meta.url)));
const DATABASE_DIR = path.join(ROOT, 'build/lint');
const CACHE_DIR = path.join(process.env.XDG_CACHE_HOME || `${homedir()}/.cache`, 'gyre/tidy');
const CACHE_LIFE_MS = 30 * 24 * 3600 * 1000;

/** For what this build does not compile: an outside project, a header that nothing includes. */
const FALLBACK_FLAGS = ['-std=c++20', '-Wall', '-Wextra', '-Wshadow', `-I${ROOT}`];

/** @type {{ directory: string, file: string, command: string }[]} */
const database = JSON.parse(fs.readFileSync(`${DATABASE_DIR}/compile_commands.json`, 'utf8'));
const version = execFileSync(TIDY, ['--version'], { encoding: 'utf8' }).match(/version \S+/)?.[0];

/** @param {string} file */
const isFile = (file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile() ?? false;

/**
 * The file and every header of the project that it reaches, whatever the #ifs say.
 * @param {string} file
 * @param {string[]} searchPath
 */
function withHeaders(file, searchPath) {
  const files = new Set([file]);
  for (const current of files) {
    const source = fs.readFileSync(current, 'utf8');
    for (const [, name] of source.matchAll(/^\s*#\s*include\s*["<](.+?)[">]/gm)) {
      const candidates = [path.dirname(current), ...searchPath].map((dir) => path.join(dir, name));
      const header = candidates.find(isFile);
      if (header?.startsWith(ROOT + path.sep)) files.add(header);
    }
  }
  return [...files];
}

/**
 * The .clang-tidy files that apply to a file.
 * @param {string} file
 */
function configurations(file) {
  const found = [];
  for (let dir = path.dirname(file); dir.startsWith(ROOT); dir = path.dirname(dir)) {
    found.push(path.join(dir, '.clang-tidy'));
  }
  return found.filter(isFile);
}

/**
 * How to check a file, and the mark that a clean check leaves. The mark is named by all that the
 * result depends on, less the checkout's location, so every clone shares it.
 * @param {string} file An absolute path.
 */
function plan(file) {
  const commands = database.filter((entry) => entry.file === file).map((entry) => entry.command);
  const listed = commands.length > 0;
  const flags = (listed ? commands : FALLBACK_FLAGS).join(' ').replace(/ -o \S+/g, '');
  const searchPath = [...flags.matchAll(/ -I(\S+)/g)].map(([, dir]) => dir);
  const sources = withHeaders(file, [ROOT, ...searchPath]);

  const hash = createHash('sha256');
  hash.update(JSON.stringify([version, TIDY_OPTIONS, flags.replaceAll(ROOT, '')]));
  for (const input of [...sources, ...configurations(file)]) {
    hash.update(JSON.stringify([path.relative(ROOT, input), fs.readFileSync(input, 'utf8')]));
  }

  const args = listed ? ['-p', DATABASE_DIR, file] : [file, '--', ...FALLBACK_FLAGS];
  // What files must have in common to be read as one: their target, and their flags.
  const kind = commands.length === 1 ? commands[0].replace(/(?<=\.dir)\/\S+ -c \S+$/, '') : file;
  return { file, sources, args, kind, mark: path.join(CACHE_DIR, hash.digest('hex')) };
}

/** @typedef {ReturnType<typeof plan>} Job */

/** @param {string[]} args */
async function runTidy(args) {
  const tidy = spawn(TIDY, [...TIDY_OPTIONS, ...args], { stdio: ['ignore', 'pipe', 'pipe'] });
  const [findings, remarks, [status]] = await Promise.all([
    text(tidy.stdout),
    text(tidy.stderr),
    once(tidy, 'close'),
  ]);
  return { findings, remarks, failed: status !== 0 };
}

/**
 * Most of a check's time goes to the system's headers, so files of one kind are read as one unit.
 * @param {Job[]} group
 */
async function runTidyOnAll(group) {
  if (group.length === 1) return runTidy(group[0].args);
  const directory = fs.mkdtempSync(`${DATABASE_DIR}/group-`);
  const unit = path.join(directory, 'unit.cpp');
  fs.writeFileSync(unit, group.map(({ file }) => `#include "${file}"  // NOLINT\n`).join(''));
  const entries = database
    .filter(({ file }) => file === group[0].file)
    .map((entry) => ({ ...entry, file: unit, command: entry.command.replace(/\S+$/, unit) }));
  fs.writeFileSync(path.join(directory, 'compile_commands.json'), JSON.stringify(entries));
  return runTidy(['-p', directory, unit]).finally(() => fs.rmSync(directory, { recursive: true }));
}

const counts = { clean: 0, warned: 0, failed: 0 };

/** @param {Job[]} group */
async function check(group) {
  const { findings, remarks, failed } = await runTidyOnAll(group);
  // Files may clash that are sound apart, and only apart can the clean ones be told from the rest.
  if (group.length > 1 && (failed || findings)) {
    const named = (/** @type {string} */ file) => findings.includes(file);
    const suspects = group.filter(({ sources }) => failed || sources.some(named));
    if (suspects.length > 0) {
      for (const job of suspects) await check([job]);
      return markClean(group.filter((job) => !suspects.includes(job)));
    }
  }
  process.stdout.write(findings);
  if (failed) process.stdout.write(`${remarks}${TIDY} failed on ${path.relative(ROOT, group[0].file)}\n`);
  if (failed || findings) counts[failed ? 'failed' : 'warned'] += group.length;
  else markClean(group);
}

/** @param {Job[]} group */
function markClean(group) {
  counts.clean += group.length;
  for (const { file, mark } of group) {
    // A file saved during the check may not be the one that was checked.
    if (plan(file).mark === mark) fs.writeFileSync(mark, '');
  }
}

function forgetUnusedMarks() {
  for (const name of fs.readdirSync(CACHE_DIR)) {
    const mark = path.join(CACHE_DIR, name);
    const used = fs.statSync(mark, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - used > CACHE_LIFE_MS) fs.rmSync(mark, { force: true });
  }
}

const { values: options, positionals } = parseArgs({
  options: { jobs: { type: 'string', default: '1' }, strict: { type: 'boolean' } },
  allowPositionals: true,
});

// A header is checked through the files that include it, and alone only if there is none.
const requested = positionals.map((file) => plan(fs.realpathSync(file)));
const units = requested.filter(({ file }) => file.endsWith('.cpp'));
const covered = new Set(units.flatMap(({ sources }) => sources));
const jobs = [...units, ...requested.filter(({ file }) => !covered.has(file))];

fs.mkdirSync(CACHE_DIR, { recursive: true });
const pending = jobs.filter(({ mark }) => {
  if (!isFile(mark)) return true;
  fs.utimesSync(mark, new Date(), new Date());
  return false;
});
const cached = jobs.length - pending.length;

const kinds = [...new Set(pending.map(({ kind }) => kind))];
const groups = kinds.map((kind) => pending.filter((job) => job.kind === kind));
async function work() {
  for (let group; (group = groups.shift()); ) await check(group);
}
await Promise.all(Array.from({ length: Number(options.jobs) }, work));
forgetUnusedMarks();

console.log(
  `clang-tidy: ${counts.clean + cached} clean (${cached} from the cache), ` +
    `${counts.warned} with warnings, ${counts.failed} with errors`,
);
if (counts.failed > 0 || (options.strict && counts.warned > 0)) process.exitCode = 1;
