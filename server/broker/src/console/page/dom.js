// The only file that makes elements. Every string becomes a text node or an attribute's value, so
// nothing that a client named is ever parsed as markup.

/** @typedef {Node | string | null} Child */

/**
 * @param {Element} element
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child !== null));
  return element;
}

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives `parent` these children, and changes only what differs. A refresh then leaves the focus, a
 * selection and a click under way as they are.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, children) {
  const wanted = children.filter((child) => child !== null);
  for (const [index, child] of wanted.entries()) {
    const fresh = typeof child === "string" ? new Text(child) : child;
    const old = parent.childNodes[index];
    if (old === undefined) {
      parent.append(fresh);
    } else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) {
      show(old, [...fresh.childNodes]);
    } else if (!old.isEqualNode(fresh)) {
      old.replaceWith(fresh);
    }
  }
  while (parent.childNodes.length > wanted.length) {
    parent.lastChild?.remove();
  }
}
