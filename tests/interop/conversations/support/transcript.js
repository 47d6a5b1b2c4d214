// The record of a conversation, without the values that differ between two runs of one server.
import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';

const UUID = /[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}/g;
const JWT = /eyJ[\w-]+\.([\w-]+)\.[\w-]*/g;

/** Headers that describe the connection, the framing and the time, not the answer. */
const TRANSFER_HEADERS = ['date', 'content-length', 'transfer-encoding', 'connection'];

/** A known difference (differences/http.js) that would otherwise show in most answers. */
const KNOWN = ['allow', 'server', 'x-content-type-options'];

export function parseIfJson(body) {
  try {
    return { json: JSON.parse(body) };
  } catch {
    return { text: body };
  }
}

export function headersOf({ headers }) {
  const compared = ([name]) => !TRANSFER_HEADERS.includes(name) && !KNOWN.includes(name);
  return Object.fromEntries(Object.entries(headers).filter(compared));
}

/**
 * The protocol promises no order between channels, nor between the reply to a publish and the
 * publisher's own copy. Every other order is kept.
 */
function inCanonicalOrder(events) {
  const published = events.filter((event) => event?.publish);
  const runs = [[]];
  for (const event of events.filter((event) => !event?.publish)) {
    if (event?.push?.channel) runs.at(-1).push(event);
    else runs.push([event], []);
  }
  const byChannel = (a, b) => a.push.channel.localeCompare(b.push.channel);
  return [...published, ...runs.flatMap((run) => run.sort(byChannel))];
}

/** A step's label, with the claims in place of each token. */
function describe(label) {
  const parts = [label].flat().filter((part) => part !== undefined);
  const text = parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part)));
  const claims = (_, payload) => `<token ${Buffer.from(payload, 'base64url')}>`;
  return text.join(' ').replace(JWT, claims).replaceAll('\n', '\\n').slice(0, 400);
}

/** Gives each new value the next number, so that equal values stay equal and others do not. */
class Aliases extends Map {
  of(value, kind) {
    if (!this.has(value)) this.set(value, `<${kind} ${this.size + 1}>`);
    return this.get(value);
  }
}

export class Transcript {
  #steps = [];
  #ids = new Aliases();
  #epochs = new Aliases();

  /** `seen` lists each party's name and events. */
  add(label, seen) {
    this.#steps.push({ label, seen: seen.filter(([, events]) => events.length > 0) });
  }

  name(id, name) {
    if (id) this.#ids.of(id, name);
  }

  /** `[{ label, seen }]`, ready to be compared. */
  get steps() {
    return this.#steps.map(({ label, seen }) => ({
      label: describe(label),
      seen: seen.map(([party, events]) => [party, this.#normalise(inCanonicalOrder(events))]),
    }));
  }

  #normalise(value, key, parentKey) {
    if (key === 'epoch' && value) return this.#epochs.of(value, 'epoch');
    if (key === 'version' && parentKey === 'connect') return '<version>';
    if (key === 'time' && Math.abs(value - Date.now()) < 600_000) return '<now>';
    if (key === 'ttl') return `<up to ${Math.ceil(value / 100) * 100}>`;
    if (typeof value === 'string') return value.replace(UUID, (id) => this.#ids.of(id, 'id'));
    if (Buffer.isBuffer(value))
      return isUtf8(value) ? `<${value}>` : `<0x${value.toString('hex')}>`;
    if (Array.isArray(value)) return value.map((item) => this.#normalise(item));
    if (value?.constructor !== Object) return value;
    const entries = Object.entries(value).map(([name, item]) => [this.#normalise(name), item]);
    entries.sort(([a], [b]) => (a < b ? -1 : 1));
    return Object.fromEntries(
      entries.map(([name, item]) => [name, this.#normalise(item, name, key)]),
    );
  }
}

function show(prefix, seen) {
  const lines = seen.flatMap(([party, events]) =>
    events.map((e) => `${party} ${JSON.stringify(e)}`),
  );
  return (lines.length > 0 ? lines : ['nothing']).map((line) => prefix + line.slice(0, 1200));
}

export function print(steps) {
  return steps.flatMap(({ label, seen }) => [label, ...show('    ', seen)]).join('\n');
}

/** A report on each step that both servers played, and in which they differ. */
export function compare(centrifugo, gyre) {
  return centrifugo.slice(0, gyre.length).flatMap(({ label, seen }, i) => {
    if (isDeepStrictEqual(seen, gyre[i].seen)) return [];
    const without = (ours, theirs) =>
      ours.filter((entry) => !theirs.some((other) => isDeepStrictEqual(entry, other)));
    const lines = [
      `step ${i + 1}: ${label}`,
      ...show('  Centrifugo: ', without(seen, gyre[i].seen)),
      ...show('  Gyre:       ', without(gyre[i].seen, seen)),
    ];
    return lines.join('\n');
  });
}
