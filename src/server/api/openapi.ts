import { OpenApiGeneratorV31, type ResponseConfig, type RouteConfig } from '@asteasolutions/zod-to-openapi';
import { z } from 'zod';
import { formatBytes } from '../../base/limits.ts';
import { PACKAGE_FOLDER, readManifest } from '../../base/package.ts';
import { mostBodyBytes } from './body.ts';
import { PATH_PARAM, type Route } from './route.ts';
import { problemSchema } from './schemas.ts';

export function describeApi(routes: Route[]): object {
  const { version = '' } = readManifest(PACKAGE_FOLDER);
  const generator = new OpenApiGeneratorV31([
    {
      type: 'component',
      componentType: 'securitySchemes',
      name: 'token',
      component: { type: 'http', scheme: 'bearer' },
    },
    ...routes.map((route) => ({ type: 'route' as const, route: describeRoute(route) })),
  ]);
  return generator.generateDocument({
    openapi: '3.1.0',
    info: {
      title: 'Stepherd',
      version,
      description:
        'Hand a goal to a fleet of Claude agents, and learn its outcome. In a body, null for an optional field means that it is absent.',
    },
    security: [{ token: [] }],
  });
}

function describeRoute(route: Route): RouteConfig {
  const { name, summary, method, path, roles, query, headers, body } = route;
  const params = [...path.matchAll(PATH_PARAM)].map(([, param]) => [param, z.string()]);
  return {
    operationId: name,
    summary,
    description: `Needs the ${roles.join(' or ')} token.`,
    method,
    path,
    request: {
      params: z.object(Object.fromEntries(params)),
      query,
      headers,
      body: body && { required: !body.safeParse({}).success, content: { 'application/json': { schema: body } } },
    },
    responses: Object.fromEntries(
      Object.entries(statusesOf(route)).map(([status, description]) => [
        status,
        { description, content: contentOf(route, Number(status)) },
      ]),
    ),
  };
}

function statusesOf(route: Route): Record<number, string> {
  const usual: Record<number, string> = {
    [route.answer || route.events ? 200 : 204]: 'Done.',
    400: 'The request is not valid. `fields` names what is at fault.',
    401: 'The token is missing or unknown.',
    403: 'The token is of another role.',
    503: 'Redis is down or full. Try again.',
  };
  if (route.path.includes('{')) usual[404] = 'Something that the path names does not exist.';
  if (route.body) usual[413] = `The body is over ${formatBytes(mostBodyBytes(route))}, or a value is past its limit.`;
  return { ...usual, ...route.statuses };
}

function contentOf({ answer, events }: Route, status: number): ResponseConfig['content'] {
  if (status >= 400) return { 'application/problem+json': { schema: problemSchema } };
  if (status === 204) return undefined;
  return events ? { 'text/event-stream': { schema: events } } : { 'application/json': { schema: answer } };
}
