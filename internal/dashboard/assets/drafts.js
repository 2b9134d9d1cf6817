// Keeps what the person has entered in a form until it is sent, across pages, reloads and the browser's tabs.

const PREFIX = "mcp-subagents draft ";
const LIFETIME = 7 * 24 * 60 * 60 * 1000;
const FIELD = "main form[method=post] :is(textarea, select, input:not([type=hidden], [type=file], [type=password]))[name]";

// A browser may refuse storage, or have none left. A draft then lasts as long as its page.
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

// All views of one agent or team share their drafts.
function keyOf(field) {
  const target = new URL(field.form.getAttribute("action"), location.href);
  const about = ["section", "team", "agent"].map((name) => target.searchParams.get(name));
  const form = field.parentElement.closest("[id]").getAttribute("id");
  return PREFIX + JSON.stringify([document.documentElement.dataset.user, target.pathname, about, form, field.name]);
}

function save(field) {
  const value = field.type === "checkbox" ? field.checked : field.value;
  const blank = value === "" && field.defaultValue === "";
  stored((storage) => (blank ? storage.removeItem(keyOf(field)) : storage.setItem(keyOf(field), JSON.stringify({ value, at: Date.now() }))));
}

function restore(field) {
  const value = stored((storage) => JSON.parse(storage.getItem(keyOf(field))))?.value;
  if (value === undefined) return false;
  if (field.type === "checkbox") field.checked = value;
  else if (field.type === "radio") field.checked = field.value === value;
  else if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
  if (value) field.closest("details:not(.confirm)")?.setAttribute("open", ""); // nothing is sent unseen
  return true;
}

const restored = new WeakSet();

// restoreDrafts fills in the fields that are new on the page.
export function restoreDrafts() {
  for (const field of document.querySelectorAll(FIELD)) {
    if (!restored.has(field)) restore(field);
    restored.add(field);
  }
}

// draftOf returns what a form holds as it is sent, for clearDraft.
export const draftOf = (form) => [...form.querySelectorAll(FIELD)].map((field) => ({ field, key: keyOf(field), sent: field.value }));

// clearDraft forgets what was sent, and keeps what was typed after it.
export function clearDraft(draft) {
  for (const { field, key, sent } of draft) {
    stored((storage) => storage.removeItem(key));
    if (!isText(field)) continue;
    if (field.value.startsWith(sent)) field.value = field.value.slice(sent.length);
    if (field.isConnected) save(field);
  }
}

export const isText = (field) => field.type === "text" || field.type === "textarea";

function forget(should) {
  stored((storage) => {
    for (const [key, draft] of Object.entries(storage)) {
      if (key.startsWith(PREFIX) && should(JSON.parse(draft))) storage.removeItem(key);
    }
  });
}

document.addEventListener("input", ({ target }) => target.matches(FIELD) && save(target));
document.getElementById("sign-out")?.addEventListener("submit", () => forget(() => true));

// Another tab has changed or sent a draft.
addEventListener("storage", ({ key }) => {
  for (const field of document.querySelectorAll(FIELD)) {
    if (keyOf(field) === key && !restore(field) && isText(field)) field.value = "";
  }
});

forget(({ at }) => Date.now() - at > LIFETIME);
