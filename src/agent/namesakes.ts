/**
 * A write's key holds its tool's name, so two different tools of one name could each be answered with the other's
 * result. Within a tree of agents they are told apart. Where that cannot be done, they are refused at load.
 */
import { StepherdError } from '../base/errors.ts';
import { fingerprint } from '../base/json.ts';
import { isGuarded, type Tool } from './tool.ts';

interface Holder {
  name: string;
  tools?: readonly Tool[];
}

interface Placed {
  agent: string;
  tool: Tool;
}

/** By `<agent>/<tool>`: the first agent that has that very tool. The first tool of each name has no entry. */
export type Namesakes = Record<string, string>;

export function findNamesakes(top: Holder): Namesakes {
  const namesakes: Namesakes = {};
  const placed = toolsUnder([top]).filter(({ tool }) => isGuarded(tool) && !tool.key && !tool.keyedByCall);
  for (const { agent, tool } of placed) {
    const others = placed.filter((other) => other.tool.name === tool.name);
    const first = others.find((other) => isSame(other.tool, tool)) as Placed;
    const twin = others.find((other) => other.tool.execute !== tool.execute && looksAlike(other.tool, tool));
    if (twin) throw refusal({ agent, tool }, twin, 'they look alike, and may or may not do the same thing');
    if (first !== others[0]) namesakes[`${agent}/${tool.name}`] = first.agent;
  }
  return namesakes;
}

/** A tool's own key holds across runs and agents, and must never change, so nothing can be added to it. */
export function refuseKeyedNamesakes(agents: readonly Holder[]): void {
  const placed = toolsUnder(agents).filter(({ tool }) => tool.key);
  for (const one of placed) {
    const other = placed.find(({ tool }) => tool.name === one.tool.name && tool.execute !== one.tool.execute);
    if (other) throw refusal(one, other, 'each has its own key, so one could be skipped because the other has run');
  }
}

function toolsUnder(tops: readonly Holder[]): Placed[] {
  const agents = new Set(tops);
  const placed: Placed[] = [];
  for (const { name, tools = [] } of agents) {
    for (const tool of tools) {
      if (tool.child) agents.add(tool.child);
      else placed.push({ agent: name, tool });
    }
  }
  return placed;
}

/** One may have been made from the other by spreading it, as to add an approval. */
function isSame(a: Tool, b: Tool): boolean {
  return a.execute === b.execute && a.input === b.input;
}

/** As when one function has made both, perhaps for different services. */
function looksAlike(a: Tool, b: Tool): boolean {
  return fingerprint(a.spec) === fingerprint(b.spec) && String(a.execute) === String(b.execute);
}

function refusal(one: Placed, other: Placed, fault: string): StepherdError {
  const subject = `The agents "${one.agent}" and "${other.agent}" have separate tools named "${one.tool.name}"`;
  const remedy = 'If they are one tool, define it once and give it to both. If not, rename one.';
  return new StepherdError('invalid', `${subject}: ${fault}. ${remedy}`, { fields: ['tools'] });
}
