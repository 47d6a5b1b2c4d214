// Makes a real Redis enforce a managed service's rules, by rewriting the commands sent to it.
import { createHash } from 'node:crypto';

/**
 * @typedef {object} Rules
 * @property {string[]} [barred] Commands, or commands with their subcommand, that it does not know.
 * @property {string[]} [barredInScripts] Commands that a script may not call, besides those.
 * @property {Record<string, string | false>} [info] Fields of INFO to replace, or to leave out.
 * @property {number} [maxArguments] The most arguments that a command may have.
 * @property {boolean} [cluster] It appears as a Cluster of one node. A script must declare a key,
 *   and every key and topic that it uses must be in that key's slot.
 * @property {boolean} [hiddenSlots] It appears as one server, yet a script's keys must share a slot.
 * @property {boolean} [declaredKeysOnly] A script may use only the keys that it declares.
 * @property {boolean} [strictIntegers] A script may not format a fraction with %d, as in Lua 5.4.
 */

/** Goes before each script, whose `redis` and `string` it replaces with ones that keep `rules`. */
const PRELUDE = String.raw`
local function contains(list, wanted)
  for _, item in ipairs(list or {}) do if item == wanted then return true end end
  return false
end

local function slot_of(name)
  local tag = string.match(name, '^[^{]*{([^}]+)}') or name
  local crc = 0
  for i = 1, #tag do
    crc = bit.bxor(crc, string.byte(tag, i) * 256)
    for _ = 1, 8 do crc = bit.bxor(crc * 2, crc >= 0x8000 and 0x11021 or 0) end
  end
  return crc % 16384
end

local function rewrite_info(text)
  return (string.gsub(text, '([%w_]+):[^\r\n]*\r\n', function(field)
    local value = (rules.info or {})[field]
    if value ~= nil then return value and field .. ':' .. value .. '\r\n' or '' end
  end))
end

local function refusal(command, ...)
  if contains(rules.barred, command) or contains(rules.barredInScripts, command) then
    return 'ERR This Redis command is not allowed from script'
  end
  if contains({'INFO', 'PING', 'PUBSUB', 'ROLE', 'TIME'}, command) then return nil end
  local names = contains({'DEL', 'EXISTS', 'MGET', 'UNLINK'}, command) and {...} or {(...)}
  for _, name in ipairs(names) do
    if rules.cluster and slot_of(name) ~= slot_of(KEYS[1]) then
      return 'ERR Script attempted to access keys that do not hash to the same slot'
    end
    if rules.declaredKeysOnly and command ~= 'PUBLISH' and not contains(KEYS, name) then
      return 'ERR script tried accessing undeclared key'
    end
  end
end

local function checked(call, refuse)
  return function(command, ...)
    command = string.upper(command)
    local cause = refusal(command, ...)
    if cause then return refuse({err = cause}) end
    local reply = call(command, ...)
    return command == 'INFO' and type(reply) == 'string' and rewrite_info(reply) or reply
  end
end

local function format(pattern, ...)
  local position = 0
  for conversion in string.gmatch(string.gsub(pattern, '%%%%', ''), '%%[^%a]*(%a)') do
    position = position + 1
    if rules.strictIntegers and conversion == 'd' and select(position, ...) % 1 ~= 0 then
      error("bad argument to 'format' (number has no integer representation)")
    end
  end
  return string.format(pattern, ...)
end

for _, key in ipairs((rules.cluster or rules.hiddenSlots) and KEYS or {}) do
  if slot_of(key) ~= slot_of(KEYS[1]) then
    return {err = "CROSSSLOT Keys in request don't hash to the same slot"}
  end
end

local unchecked_call = redis.call
local string = setmetatable({format = format}, {__index = string})
local redis = setmetatable({
  call = checked(redis.call, error),
  pcall = checked(redis.pcall, function(reply) return reply end),
}, {__index = redis})
`.replace(/\s+/g, ' '); // On one line, so that an error names the script's own line.

const sha1 = (text) => createHash('sha1').update(text).digest('hex');

/** A command that Redis answers with `reply`, so that replies stay in the order of requests. */
const answer = (reply) => ['EVAL', 'return cjson.decode(ARGV[1])', 0, JSON.stringify(reply)];

/**
 * Returns a function from a client's command to the one that Redis is sent in its place.
 * @param {Rules} rules
 * @param {number} port Where clients reach the service.
 * @returns {(command: Buffer[]) => (Buffer | string | number)[]}
 */
export function rewriter(rules, port) {
  const wrap = (source) => `local rules = cjson.decode([[${JSON.stringify(rules)}]])${PRELUDE}${source}`;
  /** The digest of each wrapped script, by that of its source. */
  const digests = new Map();

  return (command) => {
    const [first, second = '', ...rest] = command;
    const name = String(first).toUpperCase();
    const fullName = `${name} ${String(second).toUpperCase()}`;
    if (rules.barred?.some((barred) => barred === name || barred === fullName)) {
      return answer({ err: `ERR unknown command '${first}'` });
    }
    if (command.length - 1 > rules.maxArguments) return answer({ err: 'ERR too many arguments' });

    if (rules.cluster && name.startsWith('EVAL') && String(rest[0]) === '0') {
      return answer({ err: 'ERR Lua scripts without any input keys are not supported.' });
    }
    if (name === 'EVAL') {
      digests.set(sha1(second), sha1(wrap(second)));
      return [name, wrap(second), ...rest];
    }
    if (name === 'EVALSHA') return [name, digests.get(String(second)) ?? sha1(''), ...rest];
    if (name === 'INFO' && rules.info) {
      const script = wrap("return rewrite_info(unchecked_call('INFO', unpack(ARGV)))");
      return ['EVAL', script, 0, ...command.slice(1)];
    }
    if (rules.cluster && fullName === 'CLUSTER SLOTS') {
      return answer([[0, 16383, ['127.0.0.1', port, sha1('virtual node')]]]);
    }
    if (rules.cluster && name === 'HELLO') {
      return answer(['server', 'redis', 'proto', 2, 'mode', 'cluster', 'role', 'master']);
    }
    return command;
  };
}
