import { StepherdError } from '../base/errors.ts';

export type Sdk = typeof import('@modelcontextprotocol/client') &
  typeof import('@modelcontextprotocol/client/stdio') &
  typeof import('@modelcontextprotocol/client/validators/ajv');

/** The official client is an optional peer, and large, so it is loaded on first use. */
export async function loadSdk(): Promise<Sdk> {
  try {
    return {
      ...(await import('@modelcontextprotocol/client')),
      ...(await import('@modelcontextprotocol/client/stdio')),
      ...(await import('@modelcontextprotocol/client/validators/ajv')),
    };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const message = 'mcpTools() needs the official MCP client: run "npm install @modelcontextprotocol/client".';
    throw new StepherdError('invalid', message, { cause });
  }
}
