// Brings a question that waits for confirmation into sight, and closes it on Escape or when something else is used.
import { disarmAll, guarded } from "./guard.js";

function close(except) {
  for (const question of document.querySelectorAll(".confirm[open]")) {
    if (question.contains(except)) continue;
    if (question.contains(document.activeElement)) question.querySelector("summary").focus();
    guarded(() => (question.open = false));
  }
}

// A click anywhere beside an open question lands on its summary (see base.css). A second one must not act on what was covered.
function onClick({ target }) {
  if (target.matches(".confirm[open] > summary")) disarmAll();
  close(target);
}

function reveal({ target }) {
  if (target.matches(".confirm[open]")) guarded(() => target.lastElementChild.scrollIntoView({ block: "nearest" }));
}

document.addEventListener("keydown", (event) => event.key === "Escape" && close(null));
document.addEventListener("click", onClick);
document.addEventListener("toggle", reveal, true);
