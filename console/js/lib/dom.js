// Builds and updates the DOM. Strings only ever become text nodes: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";

/** Each element's `key` and event handlers, which `patch` can't read from its attributes. */
const extras = new WeakMap();

/**
 * Makes an element, as in `h("a.button.quiet", { href, onclick }, "text", child)`.
 *
 * Attributes are optional. `key` tells siblings apart for `patch`, and `style` is an object. Children
 * may be nested in arrays. Attributes and children that are null, undefined or false are left out.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

/** As `h`, for SVG. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

function fill(element, classes, rest) {
  const { key, style, class: more, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  if (more) classes.push(more);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  if (style) Object.assign(element.style, style);
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (absent(value)) continue;
    if (name.startsWith("on")) handlers[name] = value;
    else element.setAttribute(name, value);
  }
  extras.set(Object.assign(element, handlers), { key, handlers });
  for (const node of nodes(rest)) element.append(node);
  return element;
}

const absent = (value) => value === null || value === undefined || value === false;

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => !absent(child) && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Nodes are the same thing if they agree in tag, first class and key. */
const identity = (node) => `${node.nodeName}.${node.classList?.[0] ?? ""}#${extras.get(node)?.key ?? ""}`;

/**
 * Makes `children` the content of `parent`, touching only what differs. So focus, selection, scrolling,
 * open `details` and half-typed fields survive a redraw.
 *
 * A new element may be dropped for the old one like it, so handlers should use `event.currentTarget`.
 */
export function patch(parent, ...children) {
  const unused = new Map();
  for (let old = parent.lastChild; old; old = old.previousSibling) {
    const name = identity(old);
    if (!unused.has(name)) unused.set(name, []);
    unused.get(name).push(old);
  }
  const wanted = nodes(children).map((fresh) => {
    const old = unused.get(identity(fresh))?.pop();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const group of unused.values()) group.forEach((old) => old.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data === fresh.data) return;
    // Appending keeps a selection in text that is still streaming.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    // The content security policy forbids setting `style` as an attribute.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of Object.keys(extras.get(old)?.handlers ?? {})) old[name] = null;
  extras.set(Object.assign(old, extras.get(fresh)?.handlers), extras.get(fresh));
  // Once a choice has been made by hand, the options' attributes no longer decide it.
  const choice = fresh instanceof HTMLSelectElement ? fresh.value : null;
  patch(old, [...fresh.childNodes]);
  if (choice !== null && old.value !== choice) old.value = choice;
}

/** Runs `change`, and keeps the element that `find` gives at its end if it was there, or is new. */
export function followingEnd(find, change) {
  const before = find();
  const atEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 32;
  change();
  const after = find();
  if (after && (atEnd || after !== before)) after.scrollTop = after.scrollHeight;
}

/** Says something to a screen reader. */
export function announce(text) {
  document.getElementById("announcer").replaceChildren(h("p", text));
}
