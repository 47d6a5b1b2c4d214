// Differences in reading and checking the configuration.
import { CONFINED, Process, configFile, startUpOutcome, tempDir } from '../support/index.js';

const TLS_FOR_PLAIN_HTTP = {
  enabled: true, endpoint: 'http://127.0.0.1:1', http: { tls: { enabled: true } },
};

export const CONFIGURATION_DIFFERENCES = [
  {
    subject: '`GYRE_*` variables',
    startsWith: { env: { GYRE_CLIENT_CHANNEL_LIMIT: 'many' } },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'No `--config`, and no `config.json`',
    startsWith: { files: { 'config.yaml': 'client: {channel_limit: many}' } },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: '`--config` names a missing file',
    startsWith: { args: ['--config=missing.json'] },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'An unknown flag',
    startsWith: { args: ['--no-such-flag'] },
    centrifugo: 0,
    gyre: 2,
  },
  {
    subject: 'Any other option as a flag',
    startsWith: { args: ['--client.channel_limit=5'] },
    centrifugo: 0,
    gyre: 'listens',
  },
  {
    subject: 'A value that is wholly `${NAME}`',
    startsWith: { files: configFile({ http_api: { key: '${UNSET}' } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A placeholder, such as `<your-secret>`, as a secret',
    startsWith: { files: configFile({ http_api: { key: '<your-secret>' } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'Certificates, a Redis address or another section without its `enabled` or `type`',
    startsWith: { files: configFile({ engine: { redis: { address: '127.0.0.1:1' } } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject:
      'A setting that would [not give its protection](configuration.md#errors-and-warnings), ' +
      'such as `tls.enabled` for an `http://` proxy',
    startsWith: { files: configFile({ client: { proxy: { connect: TLS_FOR_PLAIN_HTTP } } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'Secrets from the environment, in `defaultenv` and `defaultconfig`',
    bare: true,
    async play({ t, program }) {
      const env = { ...CONFINED, CENTRIFUGO_HTTP_API_KEY: 'sesame' };
      const command = new Process([program, 'defaultenv'], { cwd: tempDir(t), env });
      return (await command.finished()).stdout.includes('sesame');
    },
    centrifugo: true,
    gyre: false,
  },
  {
    subject: 'A missing feature, switched on',
    startsWith: { files: configFile({ swagger: { enabled: true } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A feature of Centrifugo PRO that Gyre lacks, switched on',
    startsWith: { files: configFile({ channel: { patterns: true } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A key or variable of v5 or older',
    bare: true,
    play: async (side) => [
      await startUpOutcome(side, { files: configFile({ token_audience: 'app' }) }),
      await startUpOutcome(side, { env: { CENTRIFUGO_TOKEN_AUDIENCE: 'app' } }),
    ],
    centrifugo: ['listens', 'listens'],
    gyre: [1, 1],
  },
  {
    subject: 'An unknown key that could leave a protection off, such as `client.token.audiance`',
    startsWith: { files: configFile({ client: { token: { audiance: 'app' } } }) },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: 'A key with two different values, a value out of range, or TOML 1.1',
    bare: true,
    play: async (side) => [
      await startUpOutcome(side, { files: { 'config.json': '{"log":{"level":"info","level":"debug"}}' } }),
      await startUpOutcome(side, { files: configFile({ client: { queue_max_size: -1 } }) }),
      await startUpOutcome(side, { files: { 'c.toml': 'log = {level = "info",}' }, args: ['-c', 'c.toml'] }),
    ],
    centrifugo: ['listens', 'listens', 'listens'],
    gyre: [1, 1, 1],
  },
  {
    subject: '`checkconfig`',
    bare: true,
    play({ t, program }) {
      const cwd = tempDir(t, configFile({ client: { ping_interval: '1s', pong_timeout: '2s' } }));
      return new Process([program, 'checkconfig'], { cwd, env: CONFINED }).exited();
    },
    centrifugo: 0,
    gyre: 1,
  },
];
