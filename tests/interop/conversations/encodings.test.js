import { STANDARD, TWO_WAY, conversation, hex } from './support/index.js';

conversation(
  'JSON that is tolerated',
  { config: STANDARD, over: ['json', 'sse'], shows: [108, /"publications"/] },
  async (s) => {
    const ann = await s.connect('ann');
    await s.publish('log:a', 1);
    const history = (fields) => `{"id":2,"history":{"channel":"log:a"${fields}}}`;
    for (const text of [
      `${history('')}\n`,
      `${history('')}\r\n${history(',"limit":1')}\r\n`,
      ` \t{ "id" : 2 , "history" : { "channel" : "log\\u003aa" } } `,
      history(',"unknown":{"a":[1,{"b":null}],"c":"}"}'),
      history(',"limit":0,"limit":-1'),
      history(',"limit":null,"since":null,"reverse":null'),
      history(',"channel":"a"'),
      history(',"limit":1,"since":{"offset":18446744073709551614}'),
      '{"id":2,"subscribe":null,"history":{"channel":"log:a"}}',
      '{"ID":2,"History":{"CHANNEL":"log:a"}}',
      `${history('')} and more`,
      `${history('')}${history('')}`,
    ]) {
      await ann.send(text);
    }
  },
);

conversation(
  'JSON that is refused',
  { config: STANDARD, over: ['json', 'sse'], shows: [3501] },
  async (s) => {
    const history = (fields) => `{"id":2,"history":{"channel":"log:a"${fields}}}`;
    for (const text of [
      ...['', '\n', ' ', 'null', '[]', '2', '{', '{"id":2,', 'hello'],
      `${history('')}\n\n${history('')}`,
      `${history('')}\n{`,
      '{"id":2,\n"history":{"channel":"log:a"}}',
      ...['"2"', '2.0', '2e0', '-1', '4294967296', 'true'].map((id) =>
        history('').replace('2', id),
      ),
      '{"id":2,"history":[]}',
      '{"id":2,"history":{"channel":1}}',
      history(',"limit":2147483648'),
      history(',"reverse":1'),
      history(',"since":{"offset":-1}'),
      history(',"since":{"offset":18446744073709551616}'),
      history(',"unknown":[1,'),
      '{"id":2,"publish":{"channel":"a","data":{"a":}}}',
      '{"id":2,"publish":{"channel":"a","data":[1,tru]}}',
    ]) {
      await (await s.connect('ann')).sendFatal(text);
    }
  },
);

conversation(
  'Protobuf that is tolerated or refused',
  { config: STANDARD, over: ['protobuf', 'http_stream_protobuf'], shows: [108, 3501] },
  async (s) => {
    const presence = '08 02 42 03 0a 01 61'; // { id: 2, presence: { channel: 'a' } }
    const ann = await s.connect('ann');
    await ann.send(hex(`07 ${presence} 07 ${presence}`));
    await ann.send(hex(`0a ${presence} f8 07 01`)); // An unknown field.
    await ann.send(hex(`09 08 09 ${presence}`)); // A repeated id.
    for (const bytes of [
      '',
      `08 ${presence}`,
      '01 08',
      '02 0f 00',
      '80',
      'ff ff 7f 08',
      `07 ${presence} 05 08`,
    ]) {
      await (await s.connect('bob')).sendFatal(hex(bytes));
    }
  },
);

conversation(
  'payloads pass through byte for byte',
  { config: STANDARD, over: TWO_WAY, shows: [/\[true,true,true\]/] },
  async (s) => {
    const ann = await s.connect('ann', { channels: ['log:a'] });
    const bob = await s.connect('bob', { over: 'json' });
    const payloads = [
      '{ "b" : 1.0, "a" : 1e2 }',
      '123456789012345678901234567890',
      '"<&> \\u00e9 \\n é 😀 \u2028"',
      '{"a":1,"a":2}',
      `"${'x'.repeat(40_000)}"`,
    ];
    for (const payload of payloads) {
      const verbatim = [];
      const check = async (action) => {
        const start = ann.bytes.length;
        await action();
        verbatim.push(ann.bytes.includes(payload, start));
      };
      await check(() => s.api('publish', `{"channel":"log:a","data":${payload}}`));
      await check(() => bob.send(`{"id":2,"publish":{"channel":"log:a","data":${payload}}}`));
      await check(() => ann.call('history', { channel: 'log:a', limit: 1, reverse: true }));
      await s.note('verbatim', verbatim);
    }
    await s.api('publish', '{"channel":"log:a","data":{\n"a":\n1\n}}');
    await s.note('without line feeds', ann.bytes.includes('{"a":1}'));
  },
);

conversation(
  'names and tags that need escaping',
  { config: STANDARD, over: TWO_WAY, shows: [/\\u0001/] },
  async (s) => {
    const text = 'a"\\\n\r\t\u0001<&>\u007f';
    await s.connect('ann', { user: `${text}é\u2028`, channels: [`room:${text}`] });
    await s.publish(`room:${text}`, 1, { tags: { [text]: `${text}😀` } });
    await s.api('presence', { channel: `room:${text}` });
    await s.api('channels');
  },
);

conversation(
  'a payload that is not JSON ends only JSON connections',
  { config: STANDARD, over: ['json', 'sse', 'http_stream'], shows: [3506, /<not JSON>/] },
  async (s) => {
    const ann = await s.connect('ann', { channels: ['feed:a'] });
    await s.connect('bob', { over: 'protobuf', channels: ['feed:a'] });
    await s.api('publish', { channel: 'feed:a', b64data: btoa('not JSON') }, () => ann.ended);
    await (await s.connect('ann')).call('history', { channel: 'feed:a', limit: 1 });
    await (await s.connect('ann')).call('subscribe', { channel: 'feed:a', recover: true });
  },
);
