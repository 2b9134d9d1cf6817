// Raises a desktop notification for what newly needs the person, if they have asked for that and are looking elsewhere.
import { tell } from "./notice.js";

const SETTING = "mcp-subagents notifications";
const label = document.getElementById("notify");
const box = label.querySelector("input");
let known; // the keys of what has been on a page; undefined before the first

export function announce() {
  const items = [...document.getElementById("news").children];
  const news = items.filter((item) => known?.has(item.dataset.key) === false);
  known ??= new Set();
  for (const item of items) known.add(item.dataset.key);
  if (news.length === 0 || !box.checked || document.hasFocus()) return;
  const body = news[0].textContent + (news.length > 1 ? `, and ${news.length - 1} more` : "");
  // By the tag, all the browser's tabs raise one notification between them.
  new Notification("mcp-subagents needs you", { body, tag: news[0].dataset.key, icon: import.meta.resolve("./icon.svg") }).onclick = () => {
    window.focus();
    location.assign("./");
  };
}

box.addEventListener("change", async () => {
  if (box.checked && (await Notification.requestPermission()) !== "granted") {
    box.checked = false;
    tell("The browser blocks notifications from this site. Allow them in its settings for the site.", true);
  }
  localStorage.setItem(SETTING, box.checked);
});

function readSetting() {
  box.checked = Notification.permission === "granted" && localStorage.getItem(SETTING) === "true";
}

// Browsers offer notifications only on https and localhost.
if (isSecureContext && "Notification" in window) {
  label.hidden = false;
  addEventListener("storage", readSetting);
  readSetting();
}
