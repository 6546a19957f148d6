import type { Request, Response } from 'express';
import type { z } from 'zod';
import type { Fleet } from '../../client/fleet.ts';
import type { Role } from '../access/tokens.ts';
import type { Memory } from './memory.ts';

export const READERS: Role[] = ['producer', 'approver', 'operator'];
export const PRODUCERS: Role[] = ['producer', 'operator'];
export const APPROVERS: Role[] = ['approver', 'operator'];
export const OPERATORS: Role[] = ['operator'];

/** One row of the table that the router, the role checks and the OpenAPI document are all made from. */
export interface Route<Path extends string = string, Query = unknown, Body = unknown, Answer = unknown> {
  /** The method's name in a generated client. */
  name: string;
  summary: string;
  method: 'get' | 'post' | 'delete';
  path: Path;
  roles: Role[];
  query?: z.ZodType<Query> & z.ZodObject;
  /** For the document only. */
  headers?: z.ZodObject;
  /** An empty body is `{}`. */
  body?: z.ZodType<Body>;
  /** The handler checks the body itself. */
  bodyUnchecked?: true;
  /** The body can hold a goal or a result. */
  bodyLarge?: true;
  /** What the handler gives, or else writes itself. With none, the answer is 204. */
  answer?: z.ZodType<Answer>;
  /** The answer can be a page of large runs or rows, so only a few are made at once. */
  answerLarge?: true;
  /** The handler writes an event stream itself, and this is each event's data. */
  events?: z.ZodType;
  /** The statuses that are particular to this route, and what they mean. */
  statuses?: Record<number, string>;
  handle(exchange: Exchange<Path, Query, Body>): Promise<NoInfer<Answer> | typeof WRITTEN>;
}

export interface Exchange<Path extends string = string, Query = unknown, Body = unknown> {
  fleet: Fleet;
  role: Role;
  params: Record<ParamsOf<Path>, string>;
  query: Query;
  body: Body;
  request: Request;
  response: Response;
  memory: Memory;
  /** A signal for when the caller hangs up or the server closes. */
  stopSignal(): AbortSignal;
}

type ParamsOf<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | ParamsOf<Rest> : never;

/** What a handler gives when it has written its answer itself, a part at a time. */
export const WRITTEN = Symbol('written');

export const PATH_PARAM = /\{(\w+)\}/g;

/** Holds a handler to its route's schemas. */
export function route<Path extends string, Query, Body, Answer = void>(row: Route<Path, Query, Body, Answer>): Route {
  return row as Route;
}
