// Makes elements. A string only ever becomes a text node or an attribute's value, so no name can be markup.

const SVG_NAMESPACE = document.getElementById("icons").namespaceURI;

/**
 * Return an element, given its tag and classes as in "a.name.lit".
 * An attribute such as `onclick` is a listener. Children may be nested in arrays, and an empty one is left out.
 */
function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== null) made.setAttribute(name, spellOut(String(value)));
  }
  appendAll(made, children);
  return made;
}

/** Add the children to an element, as `element` does. */
function appendAll(parent, children) {
  for (const child of children.flat(Infinity)) {
    if (typeof child === "string") parent.append(spellOut(child));
    else if (child) parent.append(child);
  }
}

/** Return an SVG element. */
function svgElement(tag, attributes = {}) {
  const made = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Return one of the icons that `page.html` defines. */
function icon(name) {
  const made = svgElement("svg", { class: "icon", "aria-hidden": "true" });
  made.append(svgElement("use", { href: `#icon-${name}` }));
  return made;
}
