import { Centrifuge } from 'centrifuge';

const CHANNEL = 'chat:lobby';
const MESSAGES_SHOWN = 100;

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
 * @param {string} name
 * @returns {Promise<{ url: string, token: string }>}
 */
async function fetchSession(name) {
  const response = await fetch(`/session?${new URLSearchParams({ name })}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {string} name */
async function join(name) {
  const { url, token } = await fetchSession(name);
  if (element('join').hidden) return; // The form was sent twice.
  element('join').hidden = true;
  element('compose').hidden = false;
  textInput.focus();

  // The SDK reconnects, refreshes the token and recovers missed messages by itself.
  const getToken = async () => (await fetchSession(name)).token;
  const client = new Centrifuge(url, { token, getToken });
  const room = client.newSubscription(CHANNEL);

  async function showMembers() {
    const { clients } = await room.presence();
    const names = new Set(Object.values(clients).map((member) => member.user));
    element('members').textContent = [...names].sort().join(', ');
  }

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
  client.on('disconnected', ({ reason }) => {
    showStatus('offline');
    report(new Error(`Disconnected: ${reason}.`));
  });
  room.on('unsubscribed', ({ reason }) => report(new Error(`Left ${CHANNEL}: ${reason}.`)));
  room.on('subscribed', ({ recovered }) => {
    showStatus('online');
    report(null);
    showMembers().catch(report);
    if (!recovered) showHistory().catch(report);
  });
  room.on('publication', (publication) => showMessage(publication, name));
  room.on('join', () => showMembers().catch(report));
  room.on('leave', () => showMembers().catch(report));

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
  client.connect();
}

element('join').addEventListener('submit', (event) => {
  event.preventDefault();
  join(nameInput.value.trim()).catch(report);
});
