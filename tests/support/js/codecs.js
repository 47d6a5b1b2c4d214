// Both encodings of the client protocol, to and from the objects of the JSON one. In Protobuf a
// payload that is not JSON is a Buffer, and no field is present with a zero value.
import { readFileSync } from 'node:fs';
import protobuf from 'protobufjs';

const schema = readFileSync(new URL('protocol.proto', import.meta.url), 'utf8');
const root = protobuf.parse(schema, { keepCase: true }).root.resolveAll();
const Command = root.lookupType('Command');
const Reply = root.lookupType('Reply');
export const EmulationRequest = root.lookupType('EmulationRequest');

const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value, key)]));

/** A copy of `message` with each payload in it, at any depth, passed through `convert`. */
function mapPayloads(type, message, convert) {
  return mapValues(message, (value, name) => {
    const field = type.fields[name];
    if (!field) throw new Error(`${type.name} has no field ${name}`);
    if (value === undefined) return value;
    if (field.type === 'bytes') return convert(value);
    if (!field.resolvedType) return value;
    const descend = (inner) => mapPayloads(field.resolvedType, inner, convert);
    if (field.map) return mapValues(value, descend);
    return field.repeated ? value.map(descend) : descend(value);
  });
}

const toBytes = (value) => (Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value)));

function fromBytes(bytes) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return bytes;
  }
}

/** encode(commands) gives one WebSocket message; decode(bytes) gives the replies in one. */
export const codecs = {
  json: {
    encode: (commands) => commands.map((command) => JSON.stringify(command)).join('\n'),
    decode: (bytes) => bytes.toString().split('\n').map((line) => JSON.parse(line)),
  },
  protobuf: {
    encode(commands) {
      const writer = protobuf.Writer.create();
      for (const command of commands) {
        const message = Command.fromObject(mapPayloads(Command, command, toBytes));
        writer.bytes(Command.encode(message).finish());
      }
      return Buffer.from(writer.finish());
    },
    decode(bytes) {
      const replies = [];
      for (const reader = protobuf.Reader.create(bytes); reader.pos < reader.len; ) {
        const reply = Reply.toObject(Reply.decodeDelimited(reader), { longs: Number });
        replies.push(mapPayloads(Reply, reply, fromBytes));
      }
      return replies;
    },
  },
};
