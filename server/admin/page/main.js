// Switches between the sign-in screen and the views.
import { ignoreRepeatedPresses } from './presses.js';
import { showOutage, showSignIn } from './sign_in.js';
import { asCallError, fetchInit, session, signOut, sleep } from './server.js';
import { showShell } from './shell.js';
import { loadSetting } from './storage.js';
import { applyTheme } from './theme.js';

const RETRY_MS = 2000;
const EXPIRED = 'Your session has ended. Sign in again.';

/** @param {boolean} insecure */
function openViews(insecure) {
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
  showSignIn(reason, () => openViews(false));
}

async function waitForServer() {
  for (; ; await sleep(RETRY_MS)) {
    try {
      return await fetchInit();
    } catch (error) {
      showOutage(asCallError(error).message);
    }
  }
}

applyTheme();
ignoreRepeatedPresses();
const { authenticated, insecure } = await waitForServer();
if (authenticated) openViews(insecure);
else askForPassword(loadSetting('token') && EXPIRED);
