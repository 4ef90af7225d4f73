export const byId = (id) => document.getElementById(id);
export const figure = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Strings among the children become text nodes, so nothing pasted is ever read as markup. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const span = (className, ...children) => element("span", { className }, ...children);
export const button = (text, onclick, more) => element("button", { type: "button", onclick, ...more }, text);

/** A bar of `share` of its holder's width. */
export function sized(className, share) {
  const part = span(className);
  part.style.width = `${100 * share}%`;
  part.hidden = !share;
  return part;
}
