import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

const PROGRAMS = {
  chromium: { setting: 'STEPHERD_TEST_CHROMIUM', names: ['chromium', 'chromium-browser', 'google-chrome'] },
  python: { setting: 'STEPHERD_TEST_PYTHON', names: ['python3'] },
  compose: { setting: 'STEPHERD_TEST_COMPOSE', names: ['docker-compose'] },
  kubectl: { setting: 'STEPHERD_TEST_KUBECTL', names: ['kubectl'] },
  promtool: { setting: 'STEPHERD_TEST_PROMTOOL', names: ['promtool'] },
  valkey: { setting: 'STEPHERD_TEST_VALKEY', names: ['valkey-server'] },
  openssl: { setting: 'STEPHERD_TEST_OPENSSL', names: ['openssl'] },
  curl: { setting: 'STEPHERD_TEST_CURL', names: ['curl'] },
};

/**
 * The path of a program that a test needs: `test('…', (context) => { const path = needProgram('chromium', context); … })`.
 * Without the program the test is skipped, or under `CI=true` fails.
 */
export function needProgram(program: keyof typeof PROGRAMS, { skip }) {
  const { setting, names } = PROGRAMS[program];
  const named = process.env[setting];
  const path = (named ? [named] : names).flatMap(placesFor).find(existsSync);
  if (path) return path;

  if (named) throw new Error(`${setting} is "${named}", which does not exist.`);
  const remedy = `This test needs ${program}: put ${names[0]} on PATH, or its path in ${setting}.`;
  if (process.env.CI === 'true') throw new Error(remedy);
  return skip(remedy);
}

function placesFor(name) {
  if (name.includes('/')) return [resolve(name)];
  return (process.env.PATH ?? '').split(delimiter).map((folder) => resolve(folder, name));
}
