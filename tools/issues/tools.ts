import { defineTool, type Tool, ToolError } from 'stepherd';
import { z } from 'zod';
import { type Issue, readIssues } from './archive.ts';

const MOST_MATCHES = 10;

/** Tools that search and read a project's existing issues. */
export function issueTools(path: string): Tool[] {
  const searchIssues = defineTool({
    name: 'search_issues',
    description: `Gives the ${MOST_MATCHES} existing issues that best match some words. Rare words count most.`,
    input: z.object({ words: z.string().min(1).max(300) }),
    effect: 'read',
    execute: async ({ words }) =>
      rank(await readIssues(path), words)
        .slice(0, MOST_MATCHES)
        .map(({ body, ...issue }) => ({ ...issue, start: body.slice(0, 200) })),
  });

  const readIssue = defineTool({
    name: 'read_issue',
    description: 'Reads one existing issue.',
    input: z.object({ id: z.string() }),
    effect: 'read',
    async execute({ id }) {
      const issue = (await readIssues(path)).find((issue) => issue.id === id);
      if (!issue) throw new ToolError('not_found', 'No issue has that id. Use search_issues.', { fields: ['id'] });
      return issue;
    },
  });

  return [searchIssues, readIssue];
}

/** Best first. A word is worth more the fewer issues have it, and double in a title. */
function rank(issues: Issue[], words: string): Issue[] {
  const scored = issues.map((issue) => ({ issue, text: `${issue.title}\n${issue.body}`.toLowerCase(), score: 0 }));
  for (const word of new Set(words.toLowerCase().match(/[\p{L}\p{N}_]+/gu))) {
    const having = scored.filter(({ text }) => text.includes(word));
    const worth = Math.log(1 + issues.length / having.length);
    for (const each of having) each.score += each.issue.title.toLowerCase().includes(word) ? 2 * worth : worth;
  }
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ issue }) => issue);
}
