// Sends a user's messages in order, and keeps each, also across a reload, until Gyre has taken it.
import { bubble, element, report } from './view.js';

const MAX_WAITING = 50;
const RETRY_MS = 1000;
const FIRST_SERVER_ERROR = 100; // Lower codes are the SDK's own, such as a timeout.

/** @type {(room: import('centrifuge').Subscription, user: string) => (text: string) => void} */
export function startOutbox(room, user) {
  /** @type {{ id: string, text: string }[]} */
  const waiting = JSON.parse(sessionStorage.getItem(`outbox:${user}`) ?? '[]');

  function saveAndShow() {
    sessionStorage.setItem(`outbox:${user}`, JSON.stringify(waiting));
    element('outbox').replaceChildren(...waiting.map(({ text }) => bubble('Waiting to send', text)));
  }

  async function sendAll() {
    while (waiting.length > 0) {
      await room.ready();
      const error = await room.publish(waiting[0]).then(() => null, (reason) => reason);
      if (error && (error.temporary || error.code < FIRST_SERVER_ERROR)) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        continue;
      }
      if (error) report(new Error(`Not sent (${error.message}): ${waiting[0].text}`));
      waiting.shift();
      saveAndShow();
    }
  }

  saveAndShow();
  sendAll().catch(report);
  return (text) => {
    if (waiting.length >= MAX_WAITING) throw new Error(`${MAX_WAITING} messages are waiting already.`);
    waiting.push({ id: crypto.randomUUID(), text });
    saveAndShow();
    if (waiting.length === 1) sendAll().catch(report);
  };
}
