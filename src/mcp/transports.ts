import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import type { JSONRPCMessage, ReadBuffer, Transport } from '@modelcontextprotocol/client';
import type { CommandServer, UrlServer } from './options.ts';
import type { Sdk } from './sdk.ts';
import { fetchWhole, incoming, outgoing } from './wire.ts';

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
        : fetchWhole(input, init),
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
    // The client has no public way to unref its child, or to see the text that passes to and from it.
    get #child(): ChildProcess | undefined {
      return Reflect.get(this, '_process');
    }

    override async start(): Promise<void> {
      Reflect.set(this, '_readBuffer', wholeLines(sdk));
      await super.start();
      this.#child?.unref();
      for (const pipe of this.#child?.stdio ?? []) (pipe as Socket).unref();
    }

    override async send(message: JSONRPCMessage): Promise<void> {
      const input = this.#child?.stdin;
      if (!input) return super.send(message);
      input.write(outgoing(sdk.serializeMessage(message)));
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
  const transport = new ChildTransport({ ...program, env, cwd, stderr: 'pipe' });
  let said = '';
  transport.stderr?.on('data', (chunk) => {
    said = `${said}${chunk}`.slice(-1000);
  });
  return { transport, lastWords: () => said.replace(/\s+/g, ' ').trim() };
}

/** The client's buffer of what a child has written, which is handed each line once it is whole and rewritten. */
function wholeLines(sdk: Sdk): ReadBuffer {
  class WholeLines extends sdk.ReadBuffer {
    #begun: Buffer[] = [];
    #begunBytes = 0;

    override append(chunk: Buffer): void {
      const end = chunk.lastIndexOf('\n') + 1;
      if (end > 0) {
        const lines = Buffer.concat([...this.#begun, chunk.subarray(0, end)]).toString();
        this.#begun = [];
        this.#begunBytes = 0;
        super.append(Buffer.from(lines.split('\n').map(incoming).join('\n')));
      }
      this.#begun.push(chunk.subarray(end));
      this.#begunBytes += chunk.length - end;
      if (this.#begunBytes <= LONGEST_MESSAGE_BYTES) return;
      this.#begun = [];
      throw new Error(`The server sent a message of more than ${LONGEST_MESSAGE_BYTES} bytes`);
    }
  }
  return new WholeLines({ maxBufferSize: LONGEST_MESSAGE_BYTES });
}
