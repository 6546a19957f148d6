import { Redis } from 'ioredis';
import { round } from '../timing.mjs';

/** What Redis itself says of the commands that it has run. */
export class CommandLog {
  slowest = { ms: 0, during: 'at no time' };
  #redis;

  static async open(url) {
    const log = new CommandLog();
    log.#redis = new Redis(url);
    await log.#redis.config('SET', 'slowlog-log-slower-than', 500, 'slowlog-max-len', 100_000);
    await log.forget();
    return log;
  }

  /** The longest command since the last call, or 0 if all took under half a millisecond. */
  async longestMs(during) {
    const [[, entries]] = await this.#redis.multi().slowlog('GET', -1).slowlog('RESET').exec();
    const [, , microseconds = 0, words = []] = entries.sort((a, b) => b[2] - a[2])[0] ?? [];
    const ms = round(microseconds / 1000);
    const command = words.slice(0, 6).map((word) => word.slice(0, 24));
    if (ms > this.slowest.ms) this.slowest = { ms, during: `${during}: ${command.join(' ')}` };
    return ms;
  }

  /** For what the benchmark does to set a trial up. */
  forget() {
    return this.#redis.slowlog('RESET');
  }

  /** Redis counts the commands of scripts too. */
  async scans() {
    return (await this.#redis.info('commandstats')).match(/(?<=^cmdstat_)(keys|scan|randomkey)(?=:)/gm) ?? [];
  }

  close() {
    this.#redis.disconnect();
  }
}
