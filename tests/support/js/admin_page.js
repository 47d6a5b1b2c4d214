// The admin page, as an operator uses it in Chromium.
import { PASSWORD } from './admin.js';
import { shows, startBrowser } from './browser.js';

export const DESKTOP = { viewport: { width: 1200, height: 800 } };

/** A tab whose `faults` are its uncaught errors, breaches of the policy, and calls to elsewhere. */
export async function openTab(context, url) {
  const tab = await context.newPage();
  tab.faults = [];
  tab.on('pageerror', (error) => tab.faults.push(error.message));
  tab.on(
    'console',
    (line) => /Security Policy|Trusted/.test(line.text()) && tab.faults.push(line.text()),
  );
  const page = url.split('#')[0];
  tab.on('request', (request) => request.url().startsWith(page) || tab.faults.push(request.url()));
  await tab.goto(url);
  return tab;
}

/** As openTab(), in a new browser. */
export async function visit(t, url, options = DESKTOP) {
  return openTab(await startBrowser(t, options), url);
}

export async function signIn(tab, password = PASSWORD) {
  await tab.getByLabel('Password').fill(password);
  await tab.keyboard.press('Enter');
}

export const sees = (tab, text) => tab.getByText(text).first().waitFor();
export const follow = (tab, name) => tab.getByRole('link', { name, exact: true }).first().click();
export const control = (tab, name, role = 'button') =>
  tab.getByRole(role, { name, exact: true }).first();
export const press = (tab, name, role) => control(tab, name, role).click();
export const listening = (tab) => shows(tab, '.tail .state', ['Live']);
export const open = (tab, view, query) =>
  tab.goto(`${tab.url().split('#')[0]}#/${view}?${new URLSearchParams(query)}`);
