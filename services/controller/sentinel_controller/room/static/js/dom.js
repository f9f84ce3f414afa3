// Builds elements. A string is always a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";

// h("a.button.primary", {href, onclick}, ...children). A child that is false, null or "" is left out.
export const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) => build((tag) => document.createElementNS(SVG, tag), name, rest);

function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.handlers = {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = element.handlers[key] = value;
    else if (key === "key") element.key = value;
    else if ((value ?? false) !== false) element.setAttribute(key, value === true ? "" : value);
  }
  for (const child of nodes(rest)) element.append(child);
  return element;
}

function nodes(children) {
  const wanted = [children].flat(Infinity).filter((child) => child || child === 0);
  return wanted.map((child) => (child instanceof Node ? child : new Text(child)));
}

// Makes the parent's children like these, in place, so that a live update keeps the focus, the
// selection, what was typed and what was opened. Nodes match by tag and key.
export function patch(parent, children) {
  const identity = (node) => `${node.nodeName} ${node.key ?? node.getAttribute?.("class") ?? ""}`;
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const pairs = nodes(children).map((fresh) => [spare.get(identity(fresh))?.pop(), fresh]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const [old, fresh] of pairs) {
    if (old) update(old, fresh);
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? fresh, place);
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of Object.keys({ ...old.handlers, ...fresh.handlers })) {
    old[name] = fresh.handlers[name] ?? null;
  }
  old.handlers = fresh.handlers;
  patch(old, [...fresh.childNodes]);
}
