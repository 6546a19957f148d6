const ROUNDING_USD = 1e-6;
const sum = (items, read) => items.reduce((total, item) => total + read(item), 0);
const differ = (one, other) => Math.abs(one - other) > ROUNDING_USD;

export const MONEY_CHECKS = {
  "the backlog's cap was reached, and held": ({ backlog }) =>
    backlog.raises > 0 ? backlog.overruns : ['it was never reached'],

  "each run's cost is that of its replies and children, and what the model billed unless one was lost": ({
    runs,
    model,
  }) => {
    const bills = model.bills();
    return runs.flatMap(({ id, name, costUsd: treeUsd, replies, childRuns }) => {
      const costUsd = treeUsd - sum(childRuns, (child) => child.costUsd);
      const bill = bills.get(name) ?? { replies: 0, usd: 0 };
      const repliesUsd = sum(replies, (reply) => reply.costUsd);
      const noneLost = bill.replies === replies.length && replies.every(({ dropped, summary }) => !dropped || summary);
      const isWrong = noneLost ? differ(costUsd, bill.usd) : costUsd > bill.usd + ROUNDING_USD;
      return isWrong || differ(costUsd, repliesUsd) ? { id, costUsd, repliesUsd, bill } : [];
    });
  },

  "the fleet's books cover the bill, and show no more as spent": async ({ peek, model }) => {
    const days = await peek(async (redis, key) =>
      Promise.all((await redis.keys(key('cap:day:*'))).map((day) => redis.hgetall(day))),
    );
    const [spentUsd, lostUsd] = ['spent', 'lost'].map((field) => sum(days, (day) => (day[field] ?? 0) / 1e9));
    const [usd, wholeUsd] = ['usd', 'wholeUsd'].map((field) => sum([...model.bills().values()], (bill) => bill[field]));
    const addsUp = spentUsd <= usd + ROUNDING_USD && wholeUsd <= spentUsd + lostUsd + ROUNDING_USD;
    return addsUp ? [] : [{ spentUsd, lostUsd, usd, wholeUsd }];
  },
};
