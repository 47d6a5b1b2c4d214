// Writes this pointer's position to a map, and draws everybody else's.
import { Centrifuge } from 'centrifuge';

const SEND_MS = 50;
const RENEW_MS = 20_000; // A third of the namespace's key_ttl.

const status = /** @type {HTMLElement} */ (document.getElementById('status'));
const layer = /** @type {HTMLElement} */ (document.getElementById('cursors'));
const fetchToken = async () => (await fetch('/token', { method: 'POST' })).json();

const { token, gyrePort } = await fetchToken();
const client = new Centrifuge(`ws://${location.hostname}:${gyrePort}/connection/websocket`, {
  token,
  getToken: async () => (await fetchToken()).token,
  maxReconnectDelay: 5000,
});
const cursors = client.newMapSubscription('cursors:demo');
let ownKey = '';
/** In fractions of the window. @type {{x: number, y: number} | undefined} */
let position;
let sendAt = 0;

/** @param {import('centrifuge').MapUpdateContext} entry */
function draw({ key, data, info, removed }) {
  if (key === ownKey) return;
  let cursor = document.getElementById(`cursor-${key}`);
  if (removed) return cursor?.remove();
  if (!cursor) {
    cursor = layer.appendChild(Object.assign(document.createElement('div'), { id: `cursor-${key}`, className: 'cursor' }));
    cursor.appendChild(document.createElement('span')).textContent = info?.connInfo?.name ?? 'Somebody';
    cursor.style.setProperty('--hue', String(Number(info?.connInfo?.hue) || 0));
  }
  // Another client can write anything, and a handler that throws would stop this client.
  if (!Number.isFinite(data?.x) || !Number.isFinite(data?.y)) return;
  cursor.style.left = `${100 * data.x}%`;
  cursor.style.top = `${100 * data.y}%`;
}

/** @param {string} words */
function reset(words) {
  layer.replaceChildren();
  status.textContent = words;
}

client.on('connected', (connection) => (ownKey = connection.client));
client.on('disconnected', ({ reason }) => reset(`Disconnected: ${reason}`));
cursors.on('subscribing', () => reset('Connecting…'));
cursors.on('unsubscribed', ({ reason }) => reset(`Not subscribed: ${reason}`));
cursors.on('update', draw);
cursors.on('sync', ({ entries }) => {
  reset('Open this page in another window, and move your pointer.');
  entries.forEach(draw);
  sendAt = 0; // After a reconnect, this client has a new key.
});

addEventListener('pointermove', ({ clientX, clientY }) => {
  position = { x: clientX / innerWidth, y: clientY / innerHeight };
  sendAt = 0;
});

setInterval(() => {
  if (!position || cursors.state !== 'subscribed' || Date.now() < sendAt) return;
  sendAt = Date.now() + RENEW_MS;
  // The namespace's client_key makes Gyre use this connection's id as the key.
  cursors.publish('', position).catch(() => (sendAt = 0));
}, SEND_MS);

cursors.subscribe();
client.connect();
