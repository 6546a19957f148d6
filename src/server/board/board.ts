import { createBullBoard } from '@bull-board/api';
import type { AppViewRoute, UIConfig } from '@bull-board/api/typings/app';
import { ExpressAdapter } from '@bull-board/express';
import { Router } from 'express';
import type { Fleet } from '../../client/fleet.ts';
import { onlyReads } from '../access/guard.ts';
import { boardHeaders } from '../headers.ts';
import { sendProblem } from '../problems.ts';
import { DeadLetterQueue } from './dead-letter-queue.ts';
import { GoalsQueue } from './goals-queue.ts';
import { StepsQueue } from './steps-queue.ts';

export const BOARD_PATH = '/board';

export interface Board {
  routes: Router;
  close(): Promise<void>;
}

const LOOK: UIConfig = {
  boardTitle: 'Stepherd',
  miscLinks: [
    { text: 'Overview', url: '/' },
    { text: 'Sign out', url: '/sign-out' },
  ],
  hideDocsLink: true,
  // Bull Board would list Redis's clients for each queue at each refresh. A queue's description counts its workers.
  showWorkers: false,
};

/** Bull Board, read-only, over the goals queue, each agent's steps and the dead letters. */
export function openBoard(fleet: Fleet): Board {
  const serverAdapter = new BoardApp().setBasePath(BOARD_PATH);
  const goals = new GoalsQueue(fleet.store);
  const queues = [goals, new DeadLetterQueue(fleet.store)];
  const { addQueue } = createBullBoard({ queues, serverAdapter, options: { uiConfig: LOOK } });
  const agents = new Map<string, StepsQueue>();

  async function followAgents(): Promise<void> {
    const statuses = new Map((await fleet.status()).agents.map((status) => [status.agent, status]));
    for (const agent of statuses.keys()) {
      if (agents.has(agent)) continue;
      const queue = new StepsQueue(fleet.store, agent);
      agents.set(agent, queue);
      addQueue(queue);
    }
    for (const [agent, queue] of agents) queue.status = statuses.get(agent);
  }

  const routes = Router()
    .use(async (request, response, next) => {
      if (!onlyReads(request)) return sendProblem(response.set('Allow', 'GET, HEAD'), 405, 'The board is read-only.');
      // These files are named for their content, and need no Redis.
      if (request.path.startsWith('/static/')) response.set('Cache-Control', 'private, max-age=3600');
      else await followAgents();
      next();
    })
    .use(boardHeaders, serverAdapter.getRouter());

  return {
    routes,
    async close(): Promise<void> {
      await Promise.all([goals, ...agents.values()].map((queue) => queue.close()));
    },
  };
}

const LINKS_TO_OTHER_HOSTS = /<link [^>]*href="https?:[^>]*>/g;

class BoardApp extends ExpressAdapter {
  constructor() {
    super();
    this.app.disable('x-powered-by');
  }

  /** Bull Board's page, less its web fonts, which would tell a third party of each visit. */
  override setEntryRoute({ route, handler }: AppViewRoute): this {
    this.app.get(route, (_request, response, next) => {
      const { name, params } = handler({ basePath: this.basePath, uiConfig: this.uiConfig });
      response.render(name, params, (error, page) =>
        error ? next(error) : response.send(page.replace(LINKS_TO_OTHER_HOSTS, '')),
      );
    });
    return this;
  }

  /** Errors go on to our handler: Bull Board's would send their text, and in development their stack. */
  override setErrorHandler(): this {
    super.setErrorHandler((error) => {
      throw error;
    });
    return this;
  }
}
