import { type RequestHandler, Router } from 'express';
import { fingerprint } from '../../../base/json.ts';
import { SCRIPT } from './script.ts';
import { SHEET } from './sheet.ts';

const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#14a394" stroke-width="3" ' +
  'stroke-linecap="round" stroke-linejoin="round"><path d="M3 20h6v-6h6V8h6V3"/></svg>';

export const ASSETS = { style: asset('css', SHEET), script: asset('js', SCRIPT), icon: asset('svg', ICON) };

export function assetRoutes(guard: RequestHandler): Router {
  const routes = Router();
  for (const { path, type, content } of Object.values(ASSETS)) {
    routes.get(path, guard, (_request, response) => {
      response.set('Cache-Control', 'private, max-age=31536000, immutable').type(type).send(content);
    });
  }
  return routes;
}

/** Named for its content, so that a browser may keep it for good. */
function asset(type: string, content: string): { path: string; type: string; content: string } {
  return { path: `/assets/${fingerprint(content).slice(0, 12)}.${type}`, type, content };
}
