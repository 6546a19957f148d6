import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { StepherdError } from '../../base/errors.ts';

export interface Endpoint {
  host: string;
  port: number;
}

// Not `URL`, which takes one host, and would read part of a password that holds a `/` as the path.
const ADDRESS = /^(rediss?)(\+sentinel)?:\/\/(?:([^/?#]*)@)?([^/?#@]*)([^?#@]*)(?:\?([^#]*))?$/;
const ENDPOINT = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;
const FILES = ['ca', 'cert', 'key'];
const PARAMETERS = [...FILES, 'family', 'db', 'sentinelUsername', 'sentinelPassword'];
const SOCKET = 'unix://';

/** What an address tells ioredis. No error repeats any of it, since it may hold a password. */
export function readAddress(url: string): RedisOptions {
  if (url.startsWith(SOCKET)) return { path: url.slice(SOCKET.length) };
  const { secure, endpoints, name, username, password, db, query } = parse(url);
  const tls = secure ? readTlsFiles(query) : undefined;
  const common = { username, password, db, family: Number(query.get('family')) };

  if (!name) {
    const { host, port } = endpoints[0] as Endpoint;
    return { ...common, host, port, tls: tls && { ...tls, servername: isIP(host) ? undefined : host } };
  }
  return {
    ...common,
    name,
    sentinels: endpoints,
    sentinelUsername: query.get('sentinelUsername') ?? undefined,
    // Sentinels commonly share the default user's password, and one that needs none accepts any.
    sentinelPassword: query.get('sentinelPassword') ?? (username && username !== 'default' ? undefined : password),
    ...(tls && { tls, sentinelTLS: tls, enableTLSForSentinelMode: true }),
  };
}

/** The address without its credentials. */
export function describeRedis(url: string): string {
  return url.startsWith(SOCKET) ? url : parse(url).shown;
}

interface Address {
  secure: boolean;
  endpoints: Endpoint[];
  /** What the sentinels call the primary. */
  name?: string;
  username?: string;
  password?: string;
  db: number;
  query: URLSearchParams;
  shown: string;
}

function parse(url: string): Address {
  const [, scheme, sentinel = '', credentials = '', hosts = '', path = '', search] = ADDRESS.exec(url.trim()) ?? [];
  const query = new URLSearchParams(search);
  const parts = path.split('/').filter(Boolean);
  const name = sentinel ? parts.shift() : undefined;
  const db = parts.join('/') || query.get('db') || '0';
  if (!scheme || !/^\d+$/.test(db) || (sentinel ? !name : hosts.includes(','))) throw invalid();
  if ([...query.keys()].some((key) => !PARAMETERS.includes(key))) {
    throw invalid(`after "?" it takes only ${PARAMETERS.join(', ')}`);
  }
  if (scheme === 'redis' && FILES.some((file) => query.has(file))) throw invalid('certificates need rediss://');

  const endpoints = hosts.split(',').map((text) => {
    const [, ipv6, host = ipv6, port = sentinel ? 26379 : 6379] = ENDPOINT.exec(text) ?? [];
    if (!host || Number(port) > 65_535) throw invalid();
    return { host, port: Number(port) };
  });
  const [username = '', ...password] = credentials.split(':');
  return {
    secure: scheme === 'rediss',
    endpoints,
    name: name && decode(name),
    username: decode(username),
    password: decode(password.join(':')),
    db: Number(db),
    query,
    shown: `${scheme}${sentinel}://${hosts}${path === '/' ? '' : path}`,
  };
}

function decode(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    throw invalid('write a "%" as %25');
  }
}

function readTlsFiles(query: URLSearchParams): ConnectionOptions {
  const read = (name: string): [string, Buffer] => {
    try {
      return [name, readFileSync(query.get(name) as string)];
    } catch (error) {
      throw invalid(`its "${name}" must be the path of a PEM file (${(error as NodeJS.ErrnoException).code})`);
    }
  };
  return Object.fromEntries(FILES.filter((name) => query.has(name)).map(read));
}

function invalid(
  remedy = 'use redis://[user:password@]host:port[/db], rediss://…, redis+sentinel://host,host/name or unix:///path, with the password percent-encoded',
): StepherdError {
  return new StepherdError('invalid', `The Redis address is not valid: ${remedy}.`, { fields: ['redisUrl'] });
}
