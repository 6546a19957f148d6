import type { Agent } from '../../agent/agent.ts';
import type { Answer } from '../../loop/model.ts';
import { Claude } from '../../model/claude.ts';
import { probeOf } from '../../model/request.ts';
import { loadConfig } from '../config.ts';
import { readSomeSettings, type SettingFlags } from '../settings.ts';
import { type Finding, fault, ok, skipped, warning } from './finding.ts';

const ANSWER_MS = 20_000;

/** Asks each model that an agent names for one token. */
export async function checkClaude(flags: SettingFlags, agents: Agent[]): Promise<Finding[]> {
  const { jobs, ...settings } = readSomeSettings(['jobs', 'apiKey', 'baseUrl'], flags);
  const claude = new Claude({ ...settings, ...(await loadConfig(jobs)) });
  try {
    const models = [...new Set(agents.map(({ model }) => model))];
    const tries = await Promise.all(
      models.map(async (model) => ({
        model,
        answer: await claude.ask(probeOf(model), AbortSignal.timeout(ANSWER_MS)),
      })),
    );
    const usersOf = (model: string): string[] => agents.flatMap((agent) => (agent.model === model ? agent.name : []));
    return [
      checkKey(tries.map(({ answer }) => answer)),
      ...tries.map(({ model, answer }) => checkModel(`${model} (${usersOf(model).join(', ')})`, answer)),
    ];
  } finally {
    await claude.close();
  }
}

function checkKey(answers: Answer[]): Finding {
  if (answers.some(({ kind }) => kind === 'reply' || kind === 'rate_limited')) return ok('key', 'The API accepts it.');
  for (const answer of answers) {
    if (answer.kind !== 'account_fault' || answer.ofModel) continue;
    return fault('key', `Check ANTHROPIC_API_KEY, and the account's credit and limits. The API says ${answer.message}`);
  }
  return skipped('key', "A key is set, but no agent's model has answered to it.");
}

function checkModel(model: string, answer: Answer): Finding {
  if (answer.kind === 'reply') return ok('model', `${model} answers.`);
  const cause = 'message' in answer ? answer.message : `No answer in ${ANSWER_MS / 1000} s.`;
  switch (answer.kind) {
    case 'rate_limited':
      return warning('model', `${model} is at its rate limit: if that lasts, ask for a higher one. ${cause}`);
    case 'account_fault':
      if (!answer.ofModel) return skipped('model', `${model} cannot be tried until the key works.`);
      return fault('model', `${model} is refused: check its name, and that this key may use it. ${cause}`);
    default:
      return fault(
        'model',
        `${model} did not answer: check the network, ANTHROPIC_BASE_URL and the API's status. ${cause}`,
      );
  }
}
