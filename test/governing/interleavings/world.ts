import { onTestFinished } from 'vitest';
import { dice } from '../../support/dice.ts';
import { fleetOf } from '../../support/fleet.ts';
import { agentFor, script } from './agent.ts';
import { MortalWorkers } from './workers.ts';

const RUNS_IN_PLAY = 30;

/** A fleet, and all that is known of it from outside Redis. */
export class World {
  /** While true, workers crash, services fail, and the model makes calls. */
  stormy = true;
  /** How often each thing has happened. */
  tally = {};
  /** What the services did: `{ tool, key, callId, input, approved }`. */
  effects = [];
  /** The keys of the writes that are on their way to a service. */
  inFlight = [];
  /** By call id, the input that a person is approving or has approved. */
  approvals = new Map();
  /** The calls whose approval or denial the fleet accepted. */
  decided = new Set();
  /** By run, the follow-ups that the fleet accepted. */
  messages = new Map();
  /** Runs that were seen in a state that they should never have. */
  sightings = [];

  static async start(seed) {
    const world = new World();
    [world.people, world.model, world.faults] = [0, 1, 2].map((stream) => dice(3 * seed + stream));
    world.fleet = await fleetOf({ agents: [], workers: 0, script: script(world) });
    world.workers = new MortalWorkers(world, (life) => [agentFor(world, life)]);
    onTestFinished(() => world.workers.close());
    return world;
  }

  count(what) {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  async enqueue() {
    const id = `run-${this.messages.size}`;
    this.messages.set(id, []);
    await this.fleet.enqueue({ agent: 'helper', goal: id, id, context: { root: id } });
  }

  async send(id) {
    const text = `Follow-up ${this.messages.get(id).length}.`;
    await this.fleet.send(id, text);
    this.messages.get(id).push(text);
  }

  recentRuns() {
    return this.#look(RUNS_IN_PLAY);
  }

  allRuns() {
    return this.#look(this.messages.size);
  }

  async allChildren() {
    const trees = await Promise.all([...this.messages.keys()].map((id) => this.fleet.tree(id)));
    return trees.flatMap(({ children }) => children.map(({ run }) => run));
  }

  async #look(most) {
    const runs = await Promise.all([...this.messages.keys()].slice(-most).map((id) => this.fleet.get(id)));
    const asksAgain = ({ reason, callId }) => reason === 'approval' && this.decided.has(callId);
    this.sightings.push(...runs.filter(({ pending }) => pending.some(asksAgain)));
    return runs;
  }
}
