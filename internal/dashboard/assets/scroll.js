// A page that grows has an element #end. It opens there, and follows its growth while the reader stays there.

const root = document.documentElement;
const grows = () => document.getElementById("end") !== null;
const toEnd = () => scrollTo(0, root.scrollHeight);

// openAtPlace goes to what the address points at, or else to the end. Going back keeps the place that the reader had.
export function openAtPlace() {
  const target = document.getElementById(location.hash.slice(1));
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") return;
  if (target && target.id !== "end") {
    target.querySelector(":scope > details")?.setAttribute("open", "");
    target.scrollIntoView();
  } else if (grows()) {
    toEnd();
  }
}

export function keepingTheEnd(change) {
  const following = grows() && root.scrollHeight - root.scrollTop - root.clientHeight < 8;
  change();
  if (following) toEnd();
}
