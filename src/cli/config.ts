import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { check } from '../base/errors.ts';
import type { AnthropicClient } from '../model/carrier.ts';
import { makeLoader } from './jobs.ts';

const FILE = 'stepherd.config.ts';

const configSchema = z.strictObject(
  {
    anthropic: z
      .custom<AnthropicClient>((client) => (client as AnthropicClient)?.messages, 'expected an SDK client')
      .optional(),
  },
  'end it with "export default { anthropic: client }", and no other field',
);

/**
 * Loads the settings that no environment variable can hold, such as an API client. The file is looked for beside the
 * agents' folder, so that the demo's agents never get the user's real client.
 */
export async function loadConfig(jobsFolder: string): Promise<z.output<typeof configSchema>> {
  const file = resolve(jobsFolder, '..', FILE);
  return existsSync(file) ? check(configSchema, await makeLoader()(file), FILE) : {};
}
