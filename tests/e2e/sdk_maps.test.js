// The official SDK's map subscriptions in Node.js.
import { test } from 'node:test';
import { Centrifuge } from 'centrifuge';
import { Centrifuge as ProtobufCentrifuge } from 'centrifuge/build/protobuf';
import WebSocket from 'ws';
import { createMapApp, runMapScenarios, sdkArguments, startMapServer } from '../support/js/sdk_maps.js';

test('the SDK in Node.js', { concurrency: true }, async (all) => {
  const builds = Object.entries({ json: Centrifuge, protobuf: ProtobufCentrifuge });
  await Promise.all(builds.map(([format, Build]) => all.test(format, { concurrency: 1 }, async (t) => {
    const server = await startMapServer(t);
    const [endpoints, options] = sdkArguments(server, 'websocket');
    const app = createMapApp(Build, format === 'protobuf', endpoints, { ...options, websocket: WebSocket });
    await runMapScenarios(t, server, async (method, ...args) => app[method](...args));
  })));
});
