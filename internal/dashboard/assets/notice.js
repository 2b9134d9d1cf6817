// Shows the outcome of an action. A failure stays until it is dismissed, and a success for as long as it takes to read.
import { guarded } from "./guard.js";

const notice = document.getElementById("notice");
let fading;

export function tell(text, failed = false) {
  clearTimeout(fading);
  guarded(() => {
    notice.className = failed ? "failed" : "";
    notice.firstChild.textContent = text;
  });
  if (text && !failed) fading = setTimeout(tell, 3000 + 60 * text.length, "");
}

notice.querySelector("a").addEventListener("click", (event) => {
  event.preventDefault();
  tell("");
});

document.addEventListener("keydown", (event) => event.key === "Escape" && tell(""));
