import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Transport } from '@modelcontextprotocol/client';
import type { CommandServer, UrlServer } from './options.ts';
import type { Sdk } from './sdk.ts';

/** A way to a server. While it is idle, it does not keep this process alive. */
export interface Link {
  transport: Transport;
  /** The end of what a child wrote to its standard error. */
  lastWords(): string;
}

export function openLink(sdk: Sdk, server: CommandServer | UrlServer): Link {
  return 'url' in server ? overHttp(sdk, server) : overStdio(sdk, server);
}

function overHttp(sdk: Sdk, { url, headers }: UrlServer): Link {
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    // The standing stream of notifications is of no use to us, and would keep the process alive.
    fetch: async (input, init) =>
      init?.method === 'GET' && !new Headers(init.headers).has('last-event-id')
        ? new Response(null, { status: 405 })
        : fetch(input, init),
  });
  return { transport, lastWords: () => '' };
}

// Stands between us and the server. Our end of its input closes however we die, and it then kills the server's
// process group, which holds whatever npx or a shell started. It ignores signals, so that Ctrl-C lets a write finish.
const TETHER = `
  const [command, ...args] = process.argv.slice(1);
  const server = require('node:child_process').spawn(command, args, { stdio: ['pipe', 1, 2], detached: true });
  const signal = (name) => { try { process.kill(-server.pid, name); } catch {} };
  server.on('error', (error) => { console.error(error.message); process.exit(1); });
  server.on('exit', () => { signal('SIGKILL'); process.exit(); });
  server.stdin.on('error', () => {});
  process.stdin.on('data', (chunk) => server.stdin.write(chunk)).on('error', () => {}).on('close', () => {
    server.stdin.end();
    setTimeout(signal, 500, 'SIGTERM');
    setTimeout(signal, 1500, 'SIGKILL');
  });
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => {});`;

const LONGEST_MESSAGE_BYTES = 64 * 1024 * 1024;

function overStdio(sdk: Sdk, { command, args = [], env, cwd }: CommandServer): Link {
  class ChildTransport extends sdk.StdioClientTransport {
    // The client has no public way to unref its child.
    get #child(): ChildProcess | undefined {
      return Reflect.get(this, '_process');
    }

    override async start(): Promise<void> {
      await super.start();
      this.#child?.unref();
      for (const pipe of this.#child?.stdio ?? []) (pipe as Socket).unref();
    }

    override close(): Promise<void> {
      this.#child?.ref();
      return super.close();
    }
  }

  // Windows has no process groups.
  const program =
    process.platform === 'win32'
      ? { command, args }
      : { command: process.execPath, args: ['-e', TETHER, '--', command, ...args] };
  const transport = new ChildTransport({ ...program, env, cwd, stderr: 'pipe', maxBufferSize: LONGEST_MESSAGE_BYTES });
  let said = '';
  transport.stderr?.on('data', (chunk) => {
    said = `${said}${chunk}`.slice(-1000);
  });
  return { transport, lastWords: () => said.replace(/\s+/g, ' ').trim() };
}
