import { chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';

/** `faults` gathers scripts' errors, breaches of the content security policy, and requests to other hosts. */
export async function openPage(executablePath, { url }, options = {}) {
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ locale: 'en-US', ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
  await page.route(
    ({ origin }) => origin !== url,
    (route) => {
      faults.push(route.request().url());
      return route.abort();
    },
  );
  return { page, faults };
}
