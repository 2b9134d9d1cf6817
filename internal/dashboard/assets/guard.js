// Keeps a click or a key from acting on something that the person has had no time to read. A control is disarmed when it
// appears, moves or is uncovered, and is armed once it has been drawn and still for READING_TIME. One that comes to do
// something else is a new element (see morph.js), and so has appeared.

const READING_TIME = 1000; // milliseconds
const NUDGE = 4; // pixels; less than the gap between two controls

// The message box only sends what the person has typed, to whom the page is about.
const CONTROL = "main form[method=post]:not(#composer) button:not([type=button])";
const OVERLAY = "#notice, .confirm[open] > div";

// When each control is armed, on the clock of events. One that has not been drawn yet has Infinity.
const armedAt = new WeakMap();
const timers = new WeakMap();

function disarm(control) {
  clearTimeout(timers.get(control));
  armedAt.set(control, Infinity);
  control.ariaDisabled = "true";
  // A hidden tab draws no frames, so its controls wait until it is looked at.
  requestAnimationFrame(() => {
    clearTimeout(timers.get(control));
    armedAt.set(control, performance.now() + READING_TIME);
    timers.set(control, setTimeout(() => (control.ariaDisabled = null), READING_TIME + 1));
  });
}

const controlsIn = (root) => [...root.querySelectorAll(CONTROL)];

// identify writes on each control of a document, and on the question around it, all that using it would send.
export function identify(root) {
  for (const control of controlsIn(root)) {
    const { form, name, value, textContent } = control;
    const fields = [...form.querySelectorAll("input[type=hidden]")].map((field) => [field.name, field.value]);
    const does = JSON.stringify([form.getAttribute("action"), fields, name, value, textContent]);
    control.dataset.does = does;
    control.closest(".confirm")?.setAttribute("data-does", does);
  }
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// places returns where each control is in the window, and whether something lies over it.
function places() {
  const overlays = [...document.querySelectorAll(OVERLAY)].map((node) => ({ node, box: node.getBoundingClientRect() }));
  return new Map(
    controlsIn(document).map((control) => {
      const box = control.getBoundingClientRect();
      const covered = overlays.some((overlay) => !overlay.node.contains(control) && overlap(overlay.box, box));
      return [control, { x: box.x, y: box.y, covered }];
    }),
  );
}

// guarded makes a change to the page that the person did not ask for, and disarms the controls that it disturbs.
export function guarded(change) {
  const before = places();
  change();
  for (const [control, now] of places()) {
    const was = before.get(control);
    if (!was || Math.hypot(now.x - was.x, now.y - was.y) > NUDGE || (was.covered && !now.covered)) disarm(control);
  }
}

// Enter and Space reach a button as a click too. The event's own time counts, as a busy browser may deliver it late.
// A refused press starts the wait anew, so neither a burst of clicks nor a key that is held down gets through.
function refuseEarly(event) {
  const control = event.target.closest(CONTROL);
  if (!control || event.timeStamp >= armedAt.get(control)) return;
  disarm(control);
  if (event.type !== "click") return;
  event.preventDefault();
  control.dispatchEvent(new Event("refused", { bubbles: true }));
}

// disarmAll is for when the person cannot know what lies under the pointer.
export const disarmAll = () => controlsIn(document).forEach(disarm);

document.addEventListener("pointerdown", refuseEarly, true);
document.addEventListener("click", refuseEarly, true);
document.addEventListener("toggle", ({ target }) => target.open && controlsIn(target).forEach(disarm), true);
document.addEventListener("visibilitychange", disarmAll);
identify(document);
disarmAll();
document.documentElement.classList.add("guarded"); // until now, the style sheet stood in
