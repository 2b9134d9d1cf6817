// Sends the page's forms without leaving it, and then raises the event "sent".
import { clearDraft, draftOf, isText } from "./drafts.js";
import { disarmAll } from "./guard.js";
import { tell } from "./notice.js";

const sending = new WeakSet();

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const draft = draftOf(form);
  sending.add(form);
  submitter.ariaBusy = "true";
  disarmAll(); // for the second click of a double click
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "text/plain" } });
    const text = response.status === 401 ? "You are signed out. Reload the page to sign in again." : await response.text();
    tell(text.trim(), !response.ok);
    if (response.ok) {
      clearDraft(draft);
      form.closest(".confirm")?.removeAttribute("open");
      if (response.headers.has("Location")) return location.assign(response.headers.get("Location"));
    }
  } catch {
    tell("The server did not answer. Check that it is running, and retry.", true);
  } finally {
    sending.delete(form);
    submitter.ariaBusy = null;
  }
  document.dispatchEvent(new Event("sent"));
}

// rescue shows what was being typed in a field that an update has taken off the page.
export function rescue(field) {
  if (isText(field) && field.value && !sending.has(field.form)) {
    tell(`That no longer waits for you, so this was not sent: ${field.value}`, true);
  }
}

const main = document.getElementById("main");

main.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!sending.has(event.target)) send(event.target, event.submitter);
});

main.addEventListener("refused", () => tell("Nothing was done: this had only just appeared or moved. Look again, then press it."));

main.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.querySelector("button:not([type=button])").click();
  }
});
