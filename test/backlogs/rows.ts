/** What the tests of live backlogs share. */

export function tickets(count, from = 1) {
  return Array.from({ length: count }, (_, index) => ({ Id: `t${from + index}`, Body: `Ticket ${from + index}` }));
}

export function march(rows, changes = {}) {
  return { name: 'march', agent: 'helper', idColumn: 'Id', goal: '{{Body}}', maxUsd: 100, rows, ...changes };
}

export async function runBacklog({ backlogs }, options) {
  await backlogs.start(options);
  return backlogs.wait(options.name);
}

export async function resultsOf({ backlogs }, name = 'march') {
  const results = [];
  for await (const result of backlogs.rows(name)) results.push(result);
  return results;
}

export function goalsAsked({ claude }) {
  return claude.requests.filter(({ probe }) => !probe).map(({ body }) => body.messages[0].content[0].text);
}

/** What the fake would charge, at the list prices of claude-opus-5-6. It charges for a broken reply in full. */
export function billOf({ claude }) {
  const micros = claude.requests.map(({ usage }) =>
    usage
      ? 4 * usage.input_tokens +
        5 * usage.cache_creation_input_tokens +
        0.2 * usage.cache_read_input_tokens +
        20 * usage.output_tokens
      : 0,
  );
  return micros.reduce((sum, each) => sum + each, 0) / 1e6;
}

export function words(tokens) {
  return 'word'.repeat(tokens);
}
