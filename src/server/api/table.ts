import type { Route } from './route.ts';
import { backlogRoutes } from './routes/backlogs.ts';
import { callRoutes } from './routes/calls.ts';
import { deadLetterRoutes } from './routes/dead-letters.ts';
import { eventRoutes } from './routes/events.ts';
import { fleetRoutes } from './routes/fleet.ts';
import { goalRoutes } from './routes/goals.ts';
import { runRoutes } from './routes/runs.ts';

/** The whole API. */
export const ROUTES: Route[] = [
  ...goalRoutes,
  ...runRoutes,
  ...eventRoutes,
  ...callRoutes,
  ...deadLetterRoutes,
  ...backlogRoutes,
  ...fleetRoutes,
];
