// Where ../tools.sh leaves the SDKs, and how to run a program that uses one.
import assert from 'node:assert/strict';
import { Process, defer, inProject } from '../../../support/js/index.js';

export const SOURCES = inProject('tests/interop/sdks');
export const BUILD = inProject('build/sdks');

export const PYTHON = [`${BUILD}/requirements/bin/python`, '-u', '-X', 'utf8'];
export const JAVA = ['java', '-cp', `${BUILD}/jars/*:${BUILD}/classes`];

/** A program that prints a line for each thing it sees. It is killed when test `t` ends. */
export class Program extends Process {
  constructor(t, command, { cwd, env } = {}) {
    // Most SDKs would take even a loopback address to a proxy that the environment names.
    super(command, { cwd, env: { no_proxy: '*', NO_PROXY: '*', ...env } });
    defer(t, () => this.signal('SIGKILL'));
  }

  get lines() {
    return this.stdout.split('\n').slice(0, -1);
  }

  /** Waits until it has printed `count` lines that start with `prefix`. */
  async printed(prefix, count = 1) {
    const enough = () => this.lines.filter((line) => line.startsWith(prefix)).length >= count;
    await this.until(enough, `the line "${prefix}"`).catch((error) => {
      throw new Error(`${error.message}\n${this.#report()}`);
    });
  }

  /** Unlike that of a Process, it requires a clean exit, and returns the lines. */
  async finished() {
    const status = await this.exited();
    assert.ok(status === 0, `ended with ${status}\n${this.#report()}`);
    return this.lines;
  }

  #report() {
    return `standard output:\n${this.stdout}standard error:\n${this.stderr}`;
  }
}
