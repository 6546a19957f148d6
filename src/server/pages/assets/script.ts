import { HOLDS } from './holds.ts';

/** All that runs in the browser. Every page and form works without it, but is then not live. */
export const SCRIPT = /* js */ `${HOLDS}
const { body } = document;
const UNITS = [['day', 86400], ['hour', 3600], ['minute', 60], ['second', 1]];
const relative = new Intl.RelativeTimeFormat('en', { style: 'narrow' });

// Each part as the server sent it. One that comes again unchanged is left alone, with whatever is typed in it.
const sources = new WeakMap();

remember(body);
startHolding();
personalise();
setInterval(() => holdWhatMoves(showTimes), 10000);
addEventListener('submit', ({ target }) => target.elements.by && localStorage.setItem('by', target.elements.by.value));
// A reload should not announce the last action again.
if (document.getElementById('done')) history.replaceState(null, '', location.pathname);

while (body.dataset.refreshMs) {
  await new Promise((resolve) => setTimeout(resolve, body.dataset.refreshMs));
  if (!document.hidden) showFreshness(await refresh().then(() => true, () => false));
}

function showFreshness(isFresh) {
  const stale = document.getElementById('stale');
  // The notice may have covered a button.
  if (isFresh && !stale.hidden) hold(controls());
  stale.hidden = isFresh;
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
  holdWhatMoves(() => {
    keepHeight(document.getElementById('standing'));
    merge(body, fresh);
    personalise();
  });
  Object.assign(body.dataset, fresh.dataset);
}

/** While any button shows, what is above it never shrinks. A button that moves ignores clicks for a moment. */
function keepHeight(part) {
  if (part) part.style.minHeight = places().size > 0 ? part.getBoundingClientRect().height + 'px' : '';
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
    if (twin && twin.matches('details')) return mergeForm(twin, part);
    if (!twin || sources.get(twin) !== sources.get(part)) return part;
    if (twin.id === 'calls') mergeCalls(twin, part);
    else if (twin.hasAttribute('data-parts')) merge(twin, part);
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

/** An open form acts on what the page showed when it was opened. A closed one is renewed, unless it holds a draft. */
function mergeForm(folded, fresh) {
  const isInUse = folded.open || folded.querySelector('textarea')?.value;
  if (!isInUse) folded.querySelector('form').replaceWith(fresh.querySelector('form'));
  return folded;
}

/** No call ever takes another's place: one that has gone stays there, closed, and a new one goes last. */
function mergeCalls(list, fresh) {
  const waiting = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of [...list.children]) {
    const twin = waiting.get(card.id);
    waiting.delete(card.id);
    if (!twin) closeCall(card);
    else if (isClosed(card)) card.replaceWith(twin);
  }
  list.append(...waiting.values());
}

/** Its fields and buttons can still take the focus, so that Tab and Enter do not reach the next call instead. */
function closeCall(card) {
  if (isClosed(card)) return;
  card.style.minHeight = card.getBoundingClientRect().height + 'px';
  card.querySelector('.badge').textContent = 'no longer waits';
  for (const field of card.querySelectorAll('input')) field.readOnly = true;
  for (const button of card.querySelectorAll('.control button')) {
    button.style.width = button.getBoundingClientRect().width + 'px';
    Object.assign(button, { textContent: 'Closed', ariaDisabled: 'true' });
  }
  card.classList.add('closed');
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
