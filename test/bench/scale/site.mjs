import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { connect } from 'stepherd';
import { makeToken } from '../../../dist/server/index.js';
import { stores } from '../stores.mjs';
import { agentName } from './agents.mjs';
import { CommandLog } from './command-log.mjs';
import { fill } from './fill.mjs';

const CLI = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url));
const WORKER = new URL('worker.mjs', import.meta.url);
// It has no `.env`, and finds the project's libraries.
const FOLDER = fileURLToPath(new URL('.', import.meta.url));

/** One fleet, and each way into it. Redis, the worker and `stepherd serve` are processes of their own. */
export class Site {
  static async start({ name, agents, runs }, claude, scene) {
    const site = Object.assign(new Site(), { name, agents, claude, scene, signal: scene.signal });
    site.redis = scene.own(await stores.redis());
    site.env = { REDIS_URL: site.redis.url, STEPHERD_OPERATOR_TOKEN: makeToken(), STEPHERD_LOG_LEVEL: 'silent' };
    site.fleet = scene.own(await connect({ redisUrl: site.redis.url }));
    site.worker = await site.startWorker();
    await fill(site, runs);
    site.commands = scene.own(await CommandLog.open(site.redis.url));

    const stdio = ['ignore', 'pipe', 'ignore', 'ipc'];
    const server = scene.fork(CLI, ['serve', '--port', '0'], { env: site.env, cwd: FOLDER, stdio });
    const [line] = await once(createInterface(server.stdout), 'line', { signal: site.signal });
    site.url = /http:\S+/.exec(line)[0];
    return site;
  }

  async startWorker(options) {
    const settings = JSON.stringify({ agents: this.agents, baseUrl: this.claude.url, ...options });
    const worker = this.scene.fork(WORKER, [settings], { env: this.env });
    await once(worker, 'message', { signal: this.signal });
    return worker;
  }

  /** Gives the run once it has ended or needs a person. */
  async run(goal, agent = agentName(0)) {
    const { id } = await this.fleet.enqueue({ agent, goal });
    return this.fleet.wait(id, { signal: this.signal });
  }

  cli(...args) {
    return this.node(CLI, ...args);
  }

  async node(...args) {
    const options = { env: this.env, cwd: FOLDER, stdio: ['ignore', 'ignore', 'pipe'] };
    const child = spawn(process.execPath, args, options);
    const [said, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    if (code !== 0) throw new Error(`${args.join(' ')} ended with ${code}: ${said}`);
  }

  /** Takes a request line, such as `GET /v1/runs`. A page's form is followed to the page that it leads to. */
  async http(line, body) {
    const [method, path] = line.split(' ');
    const headers = { authorization: `Bearer ${this.env.STEPHERD_OPERATOR_TOKEN}` };
    const json = body && { body: JSON.stringify(body), headers: { ...headers, 'content-type': 'application/json' } };
    const response = await fetch(this.url + path, { method, headers, ...json });
    const answer = await response.arrayBuffer();
    this.signal.throwIfAborted();
    if (!response.ok) throw new Error(`${line} answered ${response.status}: ${Buffer.from(answer).subarray(0, 300)}`);
  }
}
