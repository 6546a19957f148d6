import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { startWorker } from 'stepherd';

const AT_ONCE = 4;
const MOST_WRITES_BETWEEN_FAULTS = 50;

/**
 * Workers in this process, each behind its own proxy to Redis. A crash cuts the proxy for good, which is all that
 * Redis sees of a killed process, and is cheap enough to do hundreds of times. Another worker then starts.
 */
export class MortalWorkers {
  #world;
  #agentsFor;
  #folder = mkdtempSync(join(tmpdir(), 'proxy-'));
  #born = 0;
  #lives = new Set();
  #closed = false;
  #places;

  constructor(world, agentsFor) {
    this.#world = world;
    this.#agentsFor = agentsFor;
    this.#places = Array.from({ length: AT_ONCE }, () => this.#keepOneAlive());
  }

  async close() {
    this.#closed = true;
    for (const life of this.#lives) life.end();
    await Promise.all(this.#places);
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async #keepOneAlive() {
    const { fleet } = this.#world;
    while (!this.#closed) {
      const path = join(this.#folder, `${this.#born++}.sock`);
      const life = new Life(this.#world);
      await life.listen(path);
      const worker = await startWorker({
        agents: this.#agentsFor(life),
        redisUrl: `unix://${path}`,
        apiKey: 'scripted',
        baseUrl: fleet.claude.url,
        concurrency: 2,
        lockMs: 500,
        logger: pino({ level: 'silent' }),
      });
      this.#lives.add(life);
      life.lightFuse();
      if (this.#closed) life.end();
      await life.ended;
      this.#lives.delete(life);
      // Not awaited: it takes seconds to give up on Redis.
      worker.close({ graceMs: 0 });
    }
  }
}

/** One worker's way to Redis, which fails after a random number of writes. */
class Life {
  isAlive = true;
  #world;
  #fuse = Number.POSITIVE_INFINITY;
  #cuts = new Set();
  #server = createServer((socket) => this.#relay(socket));
  ended = once(this.#server, 'close');

  constructor(world) {
    this.#world = world;
  }

  listen(path) {
    return once(this.#server.listen(path), 'listening');
  }

  lightFuse() {
    this.#fuse = 1 + this.#world.faults.below(MOST_WRITES_BETWEEN_FAULTS);
  }

  crash() {
    this.#world.count('crash');
    this.end();
  }

  end() {
    this.isAlive = false;
    this.#server.close();
    for (const cut of this.#cuts) cut();
  }

  #relay(worker) {
    const redis = connect(this.#world.fleet.redisUrl.slice('unix://'.length));
    const cut = () => {
      this.#cuts.delete(cut);
      worker.destroy();
      redis.unpipe(worker).resume().end();
    };
    this.#cuts.add(cut);
    for (const socket of [worker, redis]) socket.on('error', cut).on('close', cut);
    redis.pipe(worker);

    worker.on('data', (commands) => {
      const { stormy, faults } = this.#world;
      if (!stormy || --this.#fuse > 0) return redis.write(commands);
      // Either Redis never gets these commands, or it acts on them and the answer is lost.
      if (faults.oneIn(2)) redis.write(commands);
      if (!faults.oneIn(5)) return this.crash();
      // The worker lives, reconnects, and sends them again.
      this.#world.count('lost connection');
      this.lightFuse();
      cut();
    });
  }
}
