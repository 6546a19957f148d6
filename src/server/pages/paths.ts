type Query = Record<string, string | number | null | undefined>;

export function runPath(id: string): string {
  return `/runs/${encodeURIComponent(id)}`;
}

export function backlogPath(name: string): string {
  return `/backlogs/${encodeURIComponent(name)}`;
}

/** Leaves out what is empty. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return given.length > 0 ? `${path}?${search}` : path;
}
