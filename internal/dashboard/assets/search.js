// The server searches a bounded stretch at a time. This goes on to older ones, until there is enough to read.
import { morph } from "./morph.js";
import { localize } from "./time.js";

const ENOUGH_HITS = 10;
const MOST_STRETCHES = 50;

async function searchOn(hits) {
  for (let stretch = 1; stretch < MOST_STRETCHES && hits.children.length < ENOUGH_HITS; stretch++) {
    const older = document.getElementById("older");
    const response = older && (await fetch(older.href));
    if (!response?.ok) return;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    localize(fresh);
    hits.append(...fresh.getElementById("hits").children);
    morph(document.getElementById("outcome"), fresh.getElementById("outcome"));
  }
}

const hits = document.getElementById("hits");
if (hits) {
  hits.ariaBusy = "true";
  // If a request fails, the link to the older stretch is still there.
  searchOn(hits).catch(() => {}).finally(() => (hits.ariaBusy = null));
}
