// Makes a part of the page like a fresh one with the fewest changes, so that focus, selection and scrolling stay.

// Whether a section is open is the reader's to say, whether a control is armed is guard.js's, and whether it is busy forms.js's.
const keptAttributes = new Set(["open", "aria-disabled", "aria-busy"]);

export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  if ("waits" in fresh.dataset && !("waits" in node.dataset)) node.open = true; // a call opens when it needs approval
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (keptAttributes.has(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node.nodeName !== "TEXTAREA") morphChildren(node, fresh);
}

// A node is reused only for one of the same kind, id, name and purpose, so no control ever comes to do something else.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  return [node.nodeName, node.getAttribute("id"), node.getAttribute("name"), node.getAttribute("data-does")].join(" ");
}

function morphChildren(parent, fresh) {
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
