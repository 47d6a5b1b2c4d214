// Leads from signing in to the views, and back.
import { showOutage, showSignIn } from './entrance.js';
import { asFailure, greet, session, signOut, sleep } from './server.js';
import { showShell } from './shell.js';
import { recall } from './storage.js';
import { applyTheme } from './theme.js';

const RETRY_MS = 2000;
const EXPIRED = 'Your session has ended. Sign in again.';

/** @param {boolean} insecure */
function enter(insecure) {
  const visit = new AbortController();
  /** @param {string} reason */
  const leave = (reason) => {
    visit.abort();
    askForPassword(reason);
  };
  session.addEventListener('expired', () => leave(EXPIRED), { signal: visit.signal });
  showShell(visit.signal, insecure ? undefined : () => leave(''));
}

/** @param {string} reason */
function askForPassword(reason) {
  signOut();
  showSignIn(reason, () => enter(false));
}

async function firstAnswer() {
  for (; ; await sleep(RETRY_MS)) {
    try {
      return await greet();
    } catch (error) {
      showOutage(asFailure(error).message);
    }
  }
}

applyTheme();
const { authenticated, insecure } = await firstAnswer();
if (authenticated) enter(insecure);
else askForPassword(recall('token') && EXPIRED);
