/** All that runs in the browser. Every page and form works without it, but is then not live. */
export const SCRIPT = /* js */ `
const { body } = document;
const UNITS = [['day', 86400], ['hour', 3600], ['minute', 60], ['second', 1]];
const relative = new Intl.RelativeTimeFormat('en', { style: 'narrow' });

// Each part as the server sent it. One that comes again unchanged is left alone, with whatever is typed in it.
const sources = new WeakMap();

remember(body);
personalise();
setInterval(showTimes, 10000);
addEventListener('submit', ({ target }) => target.elements.by && localStorage.setItem('by', target.elements.by.value));
// A reload should not announce the last action again.
if (document.getElementById('done')) history.replaceState(null, '', location.pathname);

while (body.dataset.refreshMs) {
  await new Promise((resolve) => setTimeout(resolve, body.dataset.refreshMs));
  if (!document.hidden) document.getElementById('stale').hidden = await refresh().then(() => true, () => false);
}

async function refresh() {
  const url = new URL(location);
  url.searchParams.set('seen', body.dataset.version);
  const response = await fetch(url, { signal: AbortSignal.timeout(30000) });
  if (response.status === 401) return location.reload();
  if (response.status === 204) return;
  if (!response.ok) throw new Error(response.statusText);

  const fresh = new DOMParser().parseFromString(await response.text(), 'text/html').body;
  remember(fresh);
  merge(body, fresh);
  Object.assign(body.dataset, fresh.dataset);
  personalise();
}

function remember(parent) {
  for (const part of parent.children) {
    if (part.hasAttribute('data-parts')) remember(part);
    else sources.set(part, part.outerHTML);
  }
}

function merge(parent, fresh) {
  const old = new Map([...parent.children].map((part) => [part.id, part]));
  const parts = [...fresh.children].map((part) => {
    const twin = part.id && old.get(part.id);
    if (!twin || sources.get(twin) !== sources.get(part)) return part;
    if (twin.hasAttribute('data-parts')) merge(twin, part);
    return twin;
  });
  for (const part of [...parent.children]) if (!parts.includes(part) && part.id !== 'done') part.remove();
  // A part that is moved loses the focus, so only the new ones are placed.
  let next = null;
  for (const part of parts.reverse()) {
    if (part.parentNode !== parent) parent.insertBefore(part, next);
    next = part;
  }
}

function personalise() {
  for (const field of document.getElementsByName('by')) field.value ||= localStorage.getItem('by') ?? '';
  showTimes();
}

function showTimes() {
  for (const time of document.querySelectorAll('time')) {
    const date = new Date(time.dateTime);
    const seconds = (Date.now() - date) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
    if (time.dataset.style === 'clock') time.textContent = seconds < 43200 ? date.toLocaleTimeString() : date.toLocaleString();
    else time.textContent = unit ? relative.format(-Math.floor(seconds / size), unit) : 'just now';
  }
}
`;
