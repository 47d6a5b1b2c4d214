import { Centrifuge } from 'centrifuge';

const CHANNEL = 'chat:lobby';
const ONLINE_CHANNEL = 'online';
const MESSAGES_SHOWN = 100;
const BAD_REQUEST = 3501;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const nameInput = /** @type {HTMLInputElement} */ (element('name'));
const textInput = /** @type {HTMLInputElement} */ (element('text'));
const messages = element('messages');

/** @param {any} problem An Error, or one of the SDK's `{ code, message }`. */
function report(problem) {
  element('problem').textContent = problem?.message ?? '';
}

/** @param {'connecting' | 'online' | 'offline'} status */
function showStatus(status) {
  element('status').textContent = status;
  element('status').className = status;
}

let onlineRevision = 0;

/** @param {{ revision: number, users: string[] }} list The backend's, made from Gyre's events. */
function showOnline({ revision, users }) {
  if (revision < onlineRevision) return;
  onlineRevision = revision;
  element('members').textContent = users.join(', ');
}

/**
 * Puts a message in its place by offset, since history and live messages may overlap.
 * @param {import('centrifuge').PublicationContext} publication
 * @param {string} me
 */
function showMessage({ data, info, offset = 0 }, me) {
  const items = [...messages.querySelectorAll('li')];
  if (offset > 0 && items.some((item) => item.value === offset)) return;

  // textContent, never innerHTML: names and messages are other people's text.
  const author = document.createElement('b');
  author.textContent = info?.user ?? 'backend';
  const text = document.createElement('span');
  text.textContent = typeof data?.text === 'string' ? data.text : JSON.stringify(data);

  const item = document.createElement('li');
  item.value = offset;
  item.classList.toggle('mine', info?.user === me);
  item.append(author, text);
  messages.insertBefore(item, items.find((other) => offset > 0 && other.value > offset) ?? null);
  if (items.length >= MESSAGES_SHOWN) messages.firstElementChild?.remove();
  messages.scrollTop = messages.scrollHeight;
}

/**
 * Calls the example's backend.
 * @param {'GET' | 'POST'} method
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
async function call(method, path, query) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {string} name
 * @param {number} gyrePort
 * @param {Partial<import('centrifuge').Options>} [credentials]
 */
function join(name, gyrePort, credentials) {
  if (element('join').hidden) return; // The form was sent twice.
  element('join').hidden = true;
  element('compose').hidden = false;
  textInput.focus();

  // A cookie belongs to a host name, whatever the port, so Gyre is reached by the page's.
  const url = `ws://${location.hostname}:${gyrePort}/connection/websocket`;
  // The SDK reconnects, refreshes a token and recovers missed messages by itself.
  const client = new Centrifuge(url, credentials);
  const room = client.newSubscription(CHANNEL);
  const online = client.newSubscription(ONLINE_CHANNEL);

  async function showHistory() {
    messages.replaceChildren();
    const { publications } = await room.history({ limit: MESSAGES_SHOWN, reverse: true });
    for (const publication of publications.reverse()) showMessage(publication, name);
  }

  client.on('connecting', () => showStatus('connecting'));
  client.on('error', ({ type, error }) => {
    const unreachable = `Cannot reach ${url}. Is Gyre running, with this origin allowed?`;
    report(type === 'transport' ? new Error(unreachable) : error);
  });
  client.on('disconnected', ({ code, reason }) => {
    showStatus('offline');
    const unasked = !credentials && code === BAD_REQUEST;
    const hint = unasked ? ' Has config.yaml the client.proxy of tools/development.yaml?' : '';
    report(new Error(`Disconnected: ${reason}.${hint}`));
  });
  room.on('unsubscribed', ({ reason }) => report(new Error(`Left ${CHANNEL}: ${reason}.`)));
  room.on('subscribed', ({ recovered }) => {
    showStatus('online');
    report(null);
    if (!recovered) showHistory().catch(report);
  });
  room.on('publication', (publication) => showMessage(publication, name));
  online.on('subscribed', () => call('GET', '/online').then(showOnline, report));
  online.on('publication', ({ data }) => showOnline(data));

  element('compose').addEventListener('submit', (event) => {
    event.preventDefault();
    const text = textInput.value;
    textInput.value = '';
    room.publish({ text }).catch((error) => {
      textInput.value ||= text;
      report(error);
    });
  });

  room.subscribe();
  online.subscribe();
  client.connect();
}

/**
 * The backend signs a token, and Gyre checks it without asking anybody.
 * @param {string} name
 */
async function joinWithToken(name) {
  const { gyrePort } = await call('GET', '/session');
  const getToken = async () => (await call('POST', '/token', { name })).token;
  join(name, gyrePort, { token: await getToken(), getToken });
}

/** The page holds no credentials: the browser sends its cookie, and Gyre asks the backend. */
async function joinIfLoggedIn() {
  const { gyrePort, user } = await call('GET', '/session');
  if (!user) return;
  element('logout').hidden = false;
  join(user, gyrePort);
}

element('join').addEventListener('submit', (event) => {
  event.preventDefault();
  const name = nameInput.value.trim();
  if (event.submitter === element('login')) {
    call('POST', '/login', { name }).then(joinIfLoggedIn).catch(report);
  } else {
    joinWithToken(name).catch(report);
  }
});

element('logout').addEventListener('click', () => {
  call('POST', '/logout').then(() => location.reload(), report);
});

joinIfLoggedIn().catch(report);
