// Keeps the page up to date, and sends its forms without leaving it. The page works without this, but stands still.

import "./copy.js";

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const clock = new Intl.DateTimeFormat([], { hour: "numeric", minute: "2-digit" });
const calendar = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

function localize(root) {
  const today = new Date().toDateString();
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.textContent = (at.toDateString() === today ? clock : calendar).format(at);
  }
}

// morph makes node like fresh with the fewest changes, so that focus, selection and scrolling stay where they are.
// Whether a section is open, and what is in a text box, are the reader's, but a call opens when it needs approval.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  if ("waits" in fresh.dataset && !("waits" in node.dataset)) node.open = true;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node.nodeName !== "TEXTAREA") morphChildren(node, fresh);
}

// Children are matched by id, and those that have none by their kind and order.
function morphChildren(parent, fresh) {
  const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const { scrollTop, scrollHeight, clientHeight } = document.documentElement;
  const following = byId("log") && scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 8;
  const focused = document.activeElement;
  localize(fresh);
  document.title = fresh.title;
  for (const id of ["teams", "main"]) morph(byId(id), fresh.getElementById(id));
  if (document.activeElement !== focused) (focused.isConnected ? focused : byId("main")).focus({ preventScroll: true });
  if (following) scrollTo(0, document.documentElement.scrollHeight);
  // The front page shows the latest team. Once it shows one, it stays with it.
  const team = document.querySelector("#teams [aria-current]");
  if (team && !location.search) history.replaceState(null, "", team.href);
}

function report(state) {
  byId("connection").className = state === "Live" ? "done" : "failed";
  if (byId("connection").textContent !== state) byId("connection").textContent = state;
}

let watch = new AbortController();

// follow shows each new version of the page, until it is called again. The server holds a request while the page is
// unchanged. A hidden tab only looks now and then, since a browser has few connections for all its tabs.
async function follow() {
  watch.abort();
  const { signal } = (watch = new AbortController());
  let version = "";
  while (!signal.aborted) {
    const rest = document.hidden ? 5000 : 50;
    try {
      const headers = version && !document.hidden ? { "If-None-Match": version } : {};
      const response = await fetch(location.href, { headers, signal, cache: "no-store" });
      if (response.status !== 304) {
        // Only a page has a version. One that reports a fault of the server must not replace a half-typed message.
        version = response.status < 500 && response.headers.get("ETag");
        if (version) show(await response.text());
      }
      report(version ? "Live" : response.status === 401 ? "Signed out" : "Offline");
    } catch {
      if (signal.aborted) return;
      version = "";
      report("Offline");
    }
    await sleep(version ? rest : Math.max(rest, 1000));
  }
}

let fading;

function tell(text, failed) {
  clearTimeout(fading);
  byId("notice").className = failed ? "failed" : "";
  byId("notice").firstChild.textContent = text;
  if (text && !failed) fading = setTimeout(tell, 4000, "");
}

const sending = new WeakSet();

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const box = form.elements.content;
  const draft = box?.value;
  sending.add(form);
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "text/plain" } });
    const text = response.status === 401 ? "You are signed out. Sign in again in another tab, and retry." : await response.text();
    tell(text.trim(), !response.ok);
    if (response.ok && box?.value.startsWith(draft)) box.value = box.value.slice(draft.length);
  } catch {
    tell("The server did not answer. Check that it is running, and retry.", true);
  }
  sending.delete(form);
  follow();
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (!sending.has(event.target)) send(event.target, event.submitter);
});

document.addEventListener("click", (event) => {
  // The second click of a double click would land on the next approval.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  if (event.target.closest("#notice a")) {
    event.preventDefault();
    tell("");
  }
});

document.addEventListener("keydown", (event) => {
  const { form } = event.target;
  if (event.key === "Escape") tell("");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) form.requestSubmit(form.querySelector("button"));
});

document.addEventListener("visibilitychange", follow);
localize(document);
follow();
