const EXAMPLES = 5;

/** Prints what a campaign did and found, and gives whether it passed. */
export function printReport({ seed, seconds, steps, injected, outcomes, figures, checks }) {
  const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);
  printCounts('Faults', injected);
  printCounts('Outcomes', outcomes);
  printCounts('On the way', figures);

  const missed = Object.keys(injected).filter((kind) => injected[kind] === 0);
  const all = Object.entries({ 'every kind of fault happened': missed, ...checks });
  console.log('\nChecks');
  for (const [name, violations] of all) {
    console.log(violations.length === 0 ? `  ok      ${name}` : `  FAILED  ${name}: ${violations.length}`);
    for (const violation of violations.slice(0, EXAMPLES)) console.log(`            ${JSON.stringify(violation)}`);
  }

  const passed = all.every(([, violations]) => violations.length === 0);
  const totals = `${steps} steps in ${sum(outcomes)} runs, ${sum(injected)} faults, ${Math.round(seconds)} s`;
  console.log(`\nSeed ${seed} ${passed ? 'passed' : 'failed'}: ${totals}.`);
  return passed;
}

function printCounts(title, counts) {
  console.log(`\n${title}`);
  for (const [name, count] of Object.entries(counts)) console.log(`${String(count).padStart(8)}  ${name}`);
}
