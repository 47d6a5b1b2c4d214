// Input that is not quite by the book, and that both Gyre and Centrifugo accept.
import { gzipSync } from 'node:zlib';
import { jwkOf } from './tokens.js';

/** A whole HTTP reply, in bytes, whose head is exactly `lines`. */
export function rawReply(lines, body, lineEnd = '\r\n') {
  return Buffer.concat([Buffer.from([...lines, '', ''].join(lineEnd)), Buffer.from(body)]);
}

/** Ways in which a backend may send `body`. Each closes its connection. */
export function looseReplies(body) {
  const OK = 'HTTP/1.1 200 OK';
  const framing = [`Content-Length: ${body.length}`, 'Connection: close'];
  const withHeaders = (...headers) => rawReply([OK, ...headers, ...framing], body);
  return {
    'no reason phrase': rawReply(['HTTP/1.1 200', ...framing], body),
    'two spaces before the status': rawReply(['HTTP/1.1  200 OK', ...framing], body),
    'another version': rawReply(['HTTP/2.0 200 OK', ...framing], body),
    'a bare interim reply': rawReply(['HTTP/1.1 100', '', OK, ...framing], body),
    'no carriage returns': rawReply([OK, ...framing], body, '\n'),
    'a header of 100 KB': withHeaders(`X-Debug: ${'x'.repeat(100_000)}`),
    'many cookies': withHeaders(...Array(3000).fill(`Set-Cookie: a=${'x'.repeat(40)}`)),
    'spaces in names': withHeaders('X Powered By: a', 'X-Cache : b'),
    'a folded header': withHeaders('X-Policy: a;', '  b'),
    'a misspelt Connection': withHeaders('Connection: keep alive'),
    'chunks and a length': rawReply(
      [OK, 'Content-Length: 1', 'Transfer-Encoding: chunked', 'Connection: close'],
      `${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
    ),
    gzip: rawReply([OK, 'Content-Encoding: gzip', 'Connection: close'], gzipSync(body)),
  };
}

/** Whole replies of a JWKS endpoint. Each holds the public key of `pair`, with the id "a". */
export function looseKeySets(pair) {
  const key = jwkOf(pair, { kid: 'a' });
  const capitalize = ([name, value]) => [name[0].toUpperCase() + name.slice(1), value];
  const replyOf = (set) => rawReply(['HTTP/1.0 200 OK'], JSON.stringify(set));
  return {
    capitals: replyOf({ Keys: [Object.fromEntries(Object.entries(key).map(capitalize))] }),
    empties: replyOf({ keys: [{ ...key, d: '', crv: '', key_ops: [], x5c: [] }] }),
    gzip: looseReplies(JSON.stringify({ keys: [key] })).gzip,
  };
}

/** Paths that stand for /api/channels. */
export const UNCLEAN_PATHS = ['//api/channels', '/api//channels', '/api/./channels', '/a/../api/channels'];

/** 22 random digits, of which the last has bits that a base64 encoder would leave zero. */
export const LOOSE_WEBSOCKET_KEY = 'dGhlIHNhbXBsZSBub25jZR==';

/** What follows `host:port` in a Redis URL that other clients use too. */
export const REDIS_URL_ENDINGS = ['/0?family=4', '?protocol=3&ssl_cert_reqs=none', '?ssl=false&name=a b'];

/** NATS URLs that lead to `address`. */
export const looseNatsUrls = (address) =>
  [`tcp://${address}`, `nats://${address}/?name=a`, `nats://${address}/0`, `nats://${address}, ,`];

const json = (members) => ({ files: { 'config.json': `{${members}}` } });
const named = (name, text) => ({ files: { [name]: text }, args: ['-c', name] });
const HEALTH = '"health":{"enabled":true}';
const withHealth = (members) => json(`${members},${HEALTH}`);
const withProxy = (members) =>
  withHealth(`"client":{"proxy":{"connect":{"enabled":true,"endpoint":"http://127.0.0.1:1/",${members}}}}`);
const envFile = (lines) =>
  ({ files: { '.env': Buffer.from(`${lines}\nCENTRIFUGO_HEALTH_ENABLED=true\n`, 'latin1') } });
const HEALTH_FILE = { 'a.json': `{${HEALTH}}`, 'b.json': '{}' };

/** The `files` and `args` of start-ups. Each switches /health on, if it is read to its end. */
export const LOOSE_START_UPS = {
  'two comment keys': withHealth('"//":"a","//":"b","client":{"token":{"//":"c","//":"d"}}'),
  'a comment key with typographic quotes': withHealth('"// the “main” node":""'),
  'comment keys among headers': withProxy('"http":{"static_headers":{"//":"a","//":"b"}}'),
  'an unknown key twice': withHealth('"todo":"a","todo":"b"'),
  'an option twice, with one value': json('"health":{"enabled":true,"enabled":true}'),
  'a section twice, with one content': withHealth(HEALTH),
  '{} for a list': withHealth('"proxies":{},"channel":{"namespaces":{}},"client":{"allowed_origins":{}}'),
  'one namespace for the list': named('c.toml', 'health.enabled = true\n[channel.namespaces]\nname = "chat"\n'),
  'an empty item': named('c.yaml', 'client:\n  allowed_origins:\n  -\nhealth: {enabled: true}\n'),
  'Host among the headers to pass on': withProxy('"http_headers":["Cookie","Host","Connection"]'),
  "another program's lines in .env": envFile("# caf\xe9\nA=caf\xe9\nB='it\\'s'\nC D=1\nexport\tE=1"),
  '-c=FILE': { files: HEALTH_FILE, args: ['-c=a.json'] },
  '-c twice': { files: HEALTH_FILE, args: ['-c', 'b.json', '-c', 'a.json'] },
  'an empty argument': { files: HEALTH_FILE, args: ['-c', 'a.json', ''] },
};

/** A `client` section with a negative number for each limit that takes one. */
export const NO_LIMITS = Object.fromEntries(
  ['channel', 'connection', 'user_connection', 'connection_rate', 'history_max_publication', 'recovery_max_publication']
    .map((name) => [`${name}_limit`, -1]),
);
