// Closes a question that waits for confirmation, on Escape or a click elsewhere.
import { guarded } from "./guard.js";

function close(except) {
  for (const question of document.querySelectorAll(".confirm[open]")) {
    if (question.contains(except)) continue;
    if (question.contains(document.activeElement)) question.querySelector("summary").focus();
    guarded(() => (question.open = false));
  }
}

document.addEventListener("keydown", (event) => event.key === "Escape" && close(null));
document.addEventListener("click", (event) => close(event.target));
