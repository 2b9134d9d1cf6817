// A copy button copies its data-copy, or else the text of the element after it.
import { tell } from "./notice.js";

// The Clipboard API exists only on https and localhost, and a team's server may be neither.
async function write(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!copied) throw new Error("not copied");
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button.copy");
  if (!button) return;
  const text = button.dataset.copy ?? button.nextElementSibling.textContent;
  write(text).then(() => tell("Copied."), () => tell("The browser did not allow copying. Select the text, and copy it yourself.", true));
});
