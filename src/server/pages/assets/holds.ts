/** How long a button that has appeared or moved takes no click. A slow double tap takes about a second. */
export const HOLD_MS = 1500;

/** The part of the browser's script that keeps a click from acting on a button that it was not meant for. */
export const HOLDS = /* js */ `
const HOLD_MS = ${HOLD_MS};
// A refused click holds its button at least this much longer, so that drumming on one spot never gets through.
const DRUM_MS = 700;
const FINGER_PX = 48;

const ignored = document.getElementById('ignored');
const heldUntil = new WeakMap();
let lastPress;
let sentAt;

function startHolding() {
  hold(controls());
  document.documentElement.classList.add('scripted');
  addEventListener('pageshow', ({ persisted }) => persisted && hold(controls()));
  addEventListener('pointerdown', notePress, true);
  addEventListener('click', judgeClick, true);
  addEventListener('keydown', ignoreHeldEnter, true);
  // A second request would abandon the first, whose answer would then never be seen.
  addEventListener('submit', ({ timeStamp }) => {
    sentAt = timeStamp;
    hold(controls());
  });
}

function ignoreHeldEnter(event) {
  if (event.repeat && event.key === 'Enter' && !event.target.matches('textarea')) event.preventDefault();
}

function controls() {
  return [...document.querySelectorAll('.control button')];
}

function isClosed(button) {
  return button.closest('.closed') !== null;
}

function isHeld(button, at) {
  return isClosed(button) || at < heldUntil.get(button);
}

function hold(buttons, ms = HOLD_MS) {
  const until = performance.now() + ms;
  for (const button of buttons.filter((button) => !(heldUntil.get(button) > until))) {
    heldUntil.set(button, until);
    button.ariaDisabled = 'true';
    setTimeout(() => {
      if (heldUntil.get(button) === until && !isClosed(button)) button.ariaDisabled = null;
    }, ms);
  }
}

/** Where on the screen each button that shows is. */
function places() {
  const shown = controls().filter((button) => button.checkVisibility?.() ?? true);
  return new Map(shown.map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button, { x: x - visualViewport.offsetLeft, y: y - visualViewport.offsetTop }];
  }));
}

function movedSince(before) {
  return [...places()].filter(([button, place]) => !isWithin(2, place, before.get(button))).map(([button]) => button);
}

function isWithin(pixels, place, other) {
  return other !== undefined && Math.hypot(place.x - other.x, place.y - other.y) <= pixels;
}

/** Every change that the page makes by itself goes through here. */
function holdWhatMoves(change) {
  const before = places();
  change();
  hold(movedSince(before));
}

function notePress({ target, screenX, screenY, timeStamp }) {
  const spot = { x: screenX, y: screenY };
  // The first of two taps can itself move the page: it opens a form, raises the keyboard or scrolls to an empty field.
  const isSecondTap = timeStamp - lastPress?.at < HOLD_MS && isWithin(FINGER_PX, spot, lastPress.spot);
  const button = target.closest('.control button');
  if (isSecondTap && movedSince(lastPress.places).includes(button)) hold([button]);
  lastPress = { spot, at: timeStamp, places: places(), tooEarly: button && isHeld(button, timeStamp) };
}

/** The keyboard's clicks come here too. They have no count in "detail", and no press before them. */
function judgeClick(event) {
  const button = event.target.closest('.control button');
  const isRefused = button && (isHeld(button, event.timeStamp) || (event.detail > 0 && lastPress?.tooEarly));
  if (!isRefused) {
    if (!ignored.contains(event.target)) ignored.classList.remove('shown');
    return;
  }
  event.preventDefault();
  hold([button], DRUM_MS);
  ignored.textContent = whyRefused(button);
  ignored.classList.add('shown');
}

function whyRefused(button) {
  if (isClosed(button)) return 'That click did nothing: this call no longer waits. The timeline shows what became of it.';
  if (performance.now() - sentAt < 2 * HOLD_MS) return 'That click did nothing: the one before it is still on its way.';
  return ignored.dataset.moved;
}
`;
