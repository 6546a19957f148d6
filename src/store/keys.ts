/**
 * Every key and channel, all under `{namespace}:`, so that they share a slot with BullMQ's queues. Most are followed by
 * `:` and an id, which is given here in angle brackets. Lua spells one as `key('run', id)`. The names are stored data.
 */
type KeyName =
  // A run, by its <id>.
  | 'run' // hash: its record, with the fields of `run-fields.ts`
  | 'journal' // list: the goal, the transcript and notes on it, append-only. Also a channel, for when it grows
  | 'step' // hash: the open step's `reply`, and by call `intent:`, `outcome:`, `child:`, `asked:`, `deadline:`, `decisions:`, `doubt:`, `questioned:` and `reruns:`
  | 'pending' // hash: `<reason>:<call>` → a call that waits for a person
  | 'verdicts' // hash: the same fields → what was decided; `attempt:<call>`; `message:<id>` → a follow-up's hash
  | 'inbox' // list: follow-ups that have not reached the journal
  | 'writes' // hash: the keys of its writes → whether each outlives the run
  | 'children' // list: its sub-agents' runs, oldest first
  | 'working' // set: those that have not ended
  | 'needy' // hash: those that need a person, or have one under them that does → why
  | 'webhooks' // set: its webhooks that are in the outbox or are dead letters
  | 'status' // channel: it waits or has ended
  // All runs.
  | 'runs' // zset <agent|status|reason>: runs by age, also under the agent `*`
  | 'counts' // hash: the size of each of those
  | 'ended' // zset: runs that retention may delete, by when they ended
  | 'unconfirmed' // zset: runs whose job the sweeper has yet to see, by when to look
  | 'confirmed' // zset: the other runs that have a job, by when it last looked
  | 'cancelling' // set: children that are cancelled, and have yet to be ended
  | 'cancels' // channel: the claims whose steps should stop
  | 'write' // hash <key>: a `keyed` or `once` write, begun or done, and by whom; or an alias of one, in `same`
  | 'text' // list <reference>: the pieces of a large text
  | 'texts' // set <run:id, step:id, letter:id or request:id>: the references that go when that owner does
  // Dead letters and webhooks.
  | 'dead' // zset <agent|reason>: dead letters by time of failure, also under `*` for either
  | 'dead-groups' // set: the `<agent>|<reason>` that have any
  | 'letter' // hash <id>: a dead letter that is a rejected goal or an undelivered webhook
  | 'webhook' // hash <id>: a webhook to deliver
  | 'outbox' // zset: those by when they are due. Also a channel
  | 'has-webhooks' // set for 7 days by any process that has an address for them
  // A group, by <agent|group>.
  | 'line' // zset: its queued runs that have no job, in order
  | 'fed' // zset: those that have been given one
  | 'begun' // set: those that have been claimed
  | 'resting' // set: of those, the ones that may wait for days
  | 'later' // zset: its delayed runs, by when they are due
  | 'lines' // set <agent>: the groups that have a line
  | 'unbalanced' // set: the groups whose line the sweeper has to move
  | 'group-limits' // hash: agent → its `groupConcurrency`
  | 'group-windows' // hash: agent → how many runs of a group are let in where there is no limit
  // Limits. A scope is a cap's key, with the period if it has one.
  | 'cap' // hash <scope>: `limit`, `spent`, `lost` and `reserved`, in billionths of a dollar
  | 'reservations' // hash: id → its amount, scopes and run
  | 'parked' // set <scope>: runs that wait until something changes there
  | 'waking' // set: those that are being woken
  | 'replies' // hash <backlog:name or agent:name>: sums of how long its replies have been
  | 'pace' // JSON <model>: the fleet's copy of the API's token buckets
  | 'holds' // hash: model → until when no worker calls it
  | 'hold-causes' // hash: model → why
  | 'paused' // hash: agent or `*` → whether it is
  | 'tool-slots' // zset <tool>: attempts under way, by when their leases run out
  | 'tool-starts' // zset <tool>: attempts in the current window, by when they began
  // A backlog, by its <name>.
  | 'backlog' // hash: its settings, its state, and counts that are kept as its runs change
  | 'rows' // hash: row id → cells
  | 'order' // list: row ids, as in the file
  | 'unfed' // list: row ids that may have no run yet
  | 'open' // set: its runs that have not ended
  | 'purged' // hash: row id → how its run had ended, for a row that was purged
  | 'requests' // hash: request → its body, until its Message Batch has been created
  | 'pool' // list: requests that are in no batch yet
  | 'batches' // hash: our id → a batch that has not been collected
  | 'members' // list <our id>: that batch's requests
  | 'batch-ids' // zset: the API's ids of recent batches whose owner is certain
  | 'staged' // list <random>: rows or ids on their way in
  | 'backlogs' // zset: names by age
  | 'tended' // set: names that may need a steward. Also a channel
  // The fleet.
  | 'format' // the storage format
  | 'clock' // the last stamp given out
  | 'workers' // hash: id → when its heartbeat runs out, and what it serves
  | 'prompts' // hash: version → prompt
  | 'prompts-served' // zset: versions by when the last worker that had each was gone
  | 'meters' // hash: counters for all time
  | 'activity' // hash <ms:n>: counters for the nth minute or hour
  | 'last-ticks' // hash: schedule → when its latest tick was taken, and that tick's run
  | 'lease' // <chore>: the worker that does it
  | 'intake' // the process that is taking in the goals queue
  | 'operation' // <id>: a client's command that has been applied, for a minute
  | 'replica' // `online`, the time at which the replica was first missed, or `gone`
  | 'probe'; // written to see whether Redis takes writes

export type Key = KeyName | `${KeyName}:${string}` | '';
