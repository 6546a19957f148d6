local backlogs = require('lib/backlogs')
local caps = require('lib/caps')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

for i, delivery in ipairs(args.deliveries) do
  local request, cost = delivery.request, delivery.cost
  backlogs.dropRequest(args.name, request)
  if not cost then caps.chargeToRun(request) end
  local reservation = cost and caps.settleCall(request, cost) or caps.settle(request, 0)
  local run = reservation and runs.load(reservation.run)
  if run and get(run.key, 'request') == request then
    runs.set(run, 'answer', args.answers[i])
    waiting.wake(run)
  end
end
