import { z } from 'zod';
import { openCallRecord } from '../../../client/calls.ts';
import { approvalSchema, denialSchema, resolutionSchema } from '../../../client/decisions.ts';
import type { Call } from '../../../run/run.ts';
import { streamJournal } from '../journal-stream.ts';
import { APPROVERS, OPERATORS, type Route, route, WRITTEN } from '../route.ts';
import { callSchema, runSchema } from '../schemas.ts';

const decision = {
  method: 'post' as const,
  roles: APPROVERS,
  answer: runSchema,
  statuses: { 409: 'The call is not waiting for this, or has been decided otherwise.' },
};

export const callRoutes: Route[] = [
  route({
    name: 'calls',
    summary: "Read the full record of a run's calls",
    method: 'get',
    path: '/v1/runs/{id}/calls',
    roles: OPERATORS,
    answer: z.array(callSchema),
    async handle(exchange) {
      const { slices, callsOf, open } = await openCallRecord(exchange.fleet.runs, exchange.params.id);
      let count = 0;
      const list = (calls: Call[]): string => calls.map((call) => (count++ ? ',' : '') + JSON.stringify(call)).join('');
      exchange.response.type('json').write('[');
      await streamJournal(exchange, slices, (event) => list(callsOf(event)), exchange.stopSignal());
      exchange.response.write(`${list(open)}]`);
      return WRITTEN;
    },
  }),
  route({
    ...decision,
    name: 'approve',
    summary: 'Let a pending call run',
    path: '/v1/runs/{id}/calls/{callId}/approve',
    body: approvalSchema,
    handle: ({ fleet, params, body }) => fleet.approve(params.id, params.callId, body),
  }),
  route({
    ...decision,
    name: 'deny',
    summary: 'Refuse a pending call',
    path: '/v1/runs/{id}/calls/{callId}/deny',
    body: denialSchema,
    handle: ({ fleet, params, body }) => fleet.deny(params.id, params.callId, body),
  }),
  route({
    ...decision,
    name: 'resolve',
    summary: 'Say what became of a write whose outcome is unknown',
    path: '/v1/runs/{id}/calls/{callId}/resolve',
    body: resolutionSchema,
    bodyLarge: true,
    statuses: { 409: 'The call is not waiting for this, has been decided otherwise, or is at another `attempt`.' },
    handle: ({ fleet, params, body }) => fleet.resolve(params.id, params.callId, body),
  }),
];
