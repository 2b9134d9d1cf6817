// Keeps the page up to date, and loads the other scripts. The page works without them, but stands still.
import "./confirm.js";
import "./copy.js";
import "./search.js";
import { restoreDrafts } from "./drafts.js";
import { rescue } from "./forms.js";
import { guarded, identify } from "./guard.js";
import { morph } from "./morph.js";
import { announce } from "./notify.js";
import { keepingTheEnd, openAtPlace } from "./scroll.js";
import { localize } from "./time.js";

// The least time in milliseconds between two updates, however busy the team is.
const PACE = 100;

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Content that is too costly to compute again names a cheaper page, from which only the frame around it is taken.
const { still } = byId("main").dataset;
const liveParts = ["sections", "teams", "news", ...(still ? [] : ["main"])];

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  // Another user has signed in, in another tab. Nothing of this one's may stay.
  if (fresh.documentElement.dataset.user !== document.documentElement.dataset.user) return location.reload();
  localize(fresh);
  identify(fresh);
  document.title = fresh.title;
  const focused = document.activeElement;
  guarded(() =>
    keepingTheEnd(() => {
      for (const id of liveParts) morph(byId(id), fresh.getElementById(id));
      restoreDrafts();
    }),
  );
  // If what had the focus is gone, nothing gets it, and the Tab key goes on from where it was.
  if (!focused.isConnected) rescue(focused);
  else if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  announce();
}

function report(state) {
  const connection = byId("connection");
  if (connection.textContent === state) return;
  guarded(() => {
    connection.className = state === "Live" ? "done" : "failed";
    connection.textContent = state;
  });
}

let watch = new AbortController();

// follow shows each new version of the page, until it is called again. The server holds a request while the page is
// unchanged. A hidden tab only looks now and then, since a browser has few connections for all its tabs.
async function follow() {
  watch.abort();
  const { signal } = (watch = new AbortController());
  let version = "";
  while (!signal.aborted) {
    let busy = 0;
    try {
      const headers = version && !document.hidden ? { "If-None-Match": version } : {};
      const response = await fetch(still ?? location.href, { headers, signal, cache: "no-store" });
      if (response.status !== 304) {
        // Only a page has a version. One that reports a fault of the server must not replace a half-typed message.
        version = response.status < 500 && response.headers.get("ETag");
        const html = await response.text();
        const began = performance.now();
        if (version) show(html);
        busy = performance.now() - began;
      }
      report(version ? "Live" : response.status === 401 ? "Signed out" : "Offline");
    } catch {
      if (signal.aborted) return;
      version = "";
      report("Offline");
    }
    await sleep(document.hidden ? 5000 : version ? Math.max(PACE - busy, busy) : 1000);
  }
}

document.addEventListener("visibilitychange", follow);
document.addEventListener("sent", follow);
localize(document);
restoreDrafts();
openAtPlace();
announce();
setTimeout(follow, PACE); // The page itself was the first update, and is drawn before the next is asked for.
