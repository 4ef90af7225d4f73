// Draws a piece's marked text, and finds words in it.

import { button, counted, element, span } from "./dom.js";

const TAGS = { kept: "span", lost: "del", added: "ins" };
const BATCH = 20_000; // characters that one click unfolds
const NEAR = 120; // characters that are shown on each side of a match
const MOST_MARKS = 200; // in one piece

/** Any letter case and any spacing will do. Null for no words. */
export function matcher(query) {
  const words = query.trim().split(/\s+/).map((word) => word.replace(/[^\w\u0080-\uffff]/g, "\\$&"));
  return query.trim() ? new RegExp(words.join("\\s+"), "gi") : null;
}

const original = (stretches) => stretches.filter(({ mark }) => mark !== "added");

/** The places of the matches in the text as it came, and whether each is whole in the text as it is sent. */
function found(stretches = [], pattern) {
  const own = original(stretches);
  let at = 0;
  let end = own[0]?.text.length;
  return [...own.map(({ text }) => text).join("").matchAll(pattern)].map(({ index, 0: { length } }) => {
    while (end <= index) end += own[++at].text.length;
    let isSent = own[at].mark === "kept";
    while (end < index + length) {
      end += own[++at].text.length;
      isSent &&= own[at].mark === "kept";
    }
    return { start: index, end: index + length, isSent };
  });
}

export function countMatches(stretches, pattern, total) {
  for (const { isSent } of found(stretches, pattern)) total[isSent ? "kept" : "lost"] += 1;
}

export function holds({ name = "", source = "", text }, { pattern, view }) {
  const inView = ({ isSent }) => view !== (isSent ? "lost" : "sent");
  return `${name} ${source}`.search(pattern) >= 0 || found(text, pattern).some(inView);
}

export function textNodes(stretches, { view, pattern }) {
  const matches = pattern ? found(stretches, pattern).slice(0, MOST_MARKS) : [];
  let offset = 0;
  return stretches.flatMap(({ mark, text, folded }) => {
    const start = offset;
    if (mark !== "added") offset += text.length;
    if (view === "sent" && mark === "lost") return [];
    const inside = matches.filter((match) => match.start < offset && match.end > start && mark !== "added");
    const nodes = [];
    let at = 0;
    for (const match of inside) {
      const from = Math.max(match.start - start, 0);
      nodes.push(...between(text.slice(at, from), folded, at > 0, true));
      at = match.end - start;
      nodes.push(element("mark", {}, text.slice(from, at)));
    }
    return element(TAGS[mark], {}, ...nodes, ...between(text.slice(at), folded, at > 0, false));
  });
}

/** Of folded text, only what is near a match is shown. */
function between(text, folded, afterMatch, beforeMatch) {
  const [start, end] = [afterMatch ? NEAR : 0, text.length - (beforeMatch ? NEAR : 0)];
  if (!folded || end - start < NEAR / 2) return [text];
  return [text.slice(0, start), more(text.slice(start, end)), text.slice(end)];
}

function more(text) {
  const open = () => gap.replaceWith(text.slice(0, BATCH), text.length > BATCH ? more(text.slice(BATCH)) : "");
  const fold = button(`⋯ ${counted(text.length, "character")}`, open, { className: "more" });
  const gap = span("", fold, text.endsWith("\n") ? "\n" : " ");
  return gap;
}
