import { Centrifuge, UnauthorizedError } from 'centrifuge';
import { startOutbox } from './outbox.js';
import { element, report, scrollToEnd, showMessage, showOnline, showStatus } from './view.js';

const HISTORY_LIMIT = 100;

/** @type {{ user: string, secret: string, gyrePort: string } | null} Each tab has its own sessionStorage. */
const login = JSON.parse(sessionStorage.getItem('login') ?? 'null');

/** Calls the example's backend. @type {(method: string, path: string) => Promise<any>} */
async function call(method, path) {
  const headers = { Authorization: `Bearer ${login?.secret}` };
  const response = await fetch(path, { method, headers }).catch(() => null);
  if (!response) throw new Error('Cannot reach the backend. Is ./dev chat running?');
  if (response.status === 401) throw new UnauthorizedError(await response.text());
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Starts the page afresh, for a user or for nobody. @param {typeof login} next */
function reloadAs(next) {
  sessionStorage.setItem('login', JSON.stringify(next));
  location.reload();
}

/**
 * Shows a form, and clears its field after `take` has accepted the text.
 * @type {(id: string, take: (text: string) => unknown) => void}
 */
function showForm(id, take) {
  const input = /** @type {HTMLInputElement} */ (element(id).querySelector('input'));
  element(id).hidden = false;
  input.focus();
  element(id).addEventListener('submit', async (event) => {
    event.preventDefault();
    try {
      await take(input.value);
      input.value = '';
    } catch (error) {
      report(error);
    }
  });
}

/** @param {NonNullable<typeof login>} login */
function join({ user, gyrePort }) {
  const url = `ws://${location.hostname}:${gyrePort}/connection/websocket`;
  const getToken = () => call('POST', '/token');
  // The SDK reconnects, refreshes the token and recovers missed messages by itself.
  const client = new Centrifuge(url, { getToken, maxReconnectDelay: 5000 });
  const room = client.newSubscription('chat:lobby');
  const online = client.newSubscription('online');

  async function showHistory() {
    element('messages').replaceChildren();
    const { publications } = await room.history({ limit: HISTORY_LIMIT, reverse: true });
    for (const publication of publications) showMessage(publication, user);
  }

  // Each attempt to connect gets a new token, since a logout cannot revoke the old one while Gyre is down.
  client.on('connecting', () => {
    client.setToken('');
    showStatus('connecting');
  });
  client.on('error', ({ type, error }) => {
    client.setToken('');
    report(type === 'transport' ? new Error(`Cannot reach ${url}. Is Gyre running, with this origin allowed?`) : error);
  });
  client.on('disconnected', async ({ reason }) => {
    showStatus('offline');
    report(new Error(`Disconnected: ${reason}.`));
    // Gyre closes a revoked token like any invalid one, so only the backend can tell a logout.
    const refusal = await getToken().catch((error) => error);
    if (refusal instanceof UnauthorizedError) reloadAs(null);
  });
  room.on('unsubscribed', ({ reason }) => report(new Error(`Left the room: ${reason}.`)));
  room.on('subscribed', ({ recovered }) => {
    showStatus('online');
    report(null);
    if (!recovered) showHistory().catch(report);
  });
  room.on('publication', (publication) => showMessage(publication, user));
  online.on('subscribed', () => call('GET', '/online').then(showOnline, report));
  online.on('publication', ({ data }) => showOnline(data));

  room.subscribe();
  online.subscribe();
  client.connect();

  const send = startOutbox(room, user);
  showForm('compose', (text) => {
    send(text);
    scrollToEnd();
  });
  document.title = `${user} · Gyre chat`;
  element('me').textContent = user;
  element('account').hidden = false;
  element('logout').addEventListener('click', () => call('POST', '/logout').then(() => reloadAs(null), report));
}

if (login) join(login);
else showForm('login', (name) => call('POST', `/login?${new URLSearchParams({ name })}`).then(reloadAs));
