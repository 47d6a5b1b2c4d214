import { execFileSync } from 'node:child_process';
import { isDeepStrictEqual } from 'node:util';
import { chromium } from 'playwright-core';
import { defer } from './cleanup.js';
import { DEADLINE_MS, until } from './waiting.js';

/**
 * A Chromium context that lasts until test `t` ends. `options` are Playwright's for it, and `flags`
 * are Chromium's.
 */
export async function startBrowser(t, options, flags = []) {
  const program = process.env.GYRE_CHROMIUM ?? 'chromium';
  const executablePath = execFileSync('sh', ['-c', 'command -v "$0"', program]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic', ...flags] });
  defer(t, () => browser.close());
  const context = await browser.newContext({ viewport: { width: 760, height: 520 }, ...options });
  context.setDefaultTimeout(DEADLINE_MS);
  return context;
}

/** Waits until the elements that `selector` finds have exactly these texts. */
export function shows(tab, selector, texts) {
  return until(
    async () => isDeepStrictEqual(await tab.locator(selector).allTextContents(), texts),
    `${selector} to show ${JSON.stringify(texts)}`,
  );
}
