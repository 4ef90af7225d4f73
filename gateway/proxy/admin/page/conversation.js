// Draws the conversation. The gateway has marked and folded it, and what is folded is built only when it is opened.

import { button, byId, counted, element, figure, sized, span } from "./dom.js";
import { drawMap } from "./map.js";
import { shareOf, unfolded } from "./pieces.js";
import { countMatches, holds, matcher, textNodes } from "./text.js";

const BATCH = 100; // rows that one click adds
const PAUSE_MS = 200; // in typing, as a first letter alone matches everywhere

let typing;
let shown; // the report, and the function that changes its budget
const view = () => document.querySelector("#views :checked").value;

export function showConversation(report, change) {
  shown = { report, change };
  byId("kept-word").textContent = report.refusal ? "cannot be cut, so nothing is sent" : "sent";
  drawMap(unfolded(report.conversation), goTo);
  draw();
}

byId("views").onchange = () => draw();
byId("find").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(draw, PAUSE_MS);
};

/** `wanted` is the way from a message to a piece that must not be folded. */
function draw(wanted = []) {
  clearTimeout(typing);
  const pattern = matcher(byId("find").value);
  const drawing = { view: view(), pattern, wanted };
  const nodes = rowNodes(shown.report.conversation, drawing);
  const none = pattern ? "These words are not here." : drawing.view === "lost" ? "Nothing is lost." : "No messages.";
  byId("conversation").replaceChildren(...(nodes.length ? nodes : [element("p", { className: "muted" }, none)]));
  byId("conversation").className = drawing.view;
  const { kept, lost } = pattern ? matches(shown.report.conversation, pattern) : {};
  byId("found").textContent = pattern ? `${figure(kept)} kept, ${figure(lost)} lost` : "";
}

function matches(rows, pattern, total = { kept: 0, lost: 0 }) {
  for (const piece of unfolded(rows)) {
    countMatches(piece.text, pattern, total);
    matches(piece.pieces, pattern, total);
  }
  return total;
}

function goTo(way) {
  byId("find").value = "";
  if (!way.every((piece) => isShown(piece, { view: view() }))) document.querySelector("[value=all]").checked = true;
  draw(way);
  byId("conversation").querySelector(".wanted").scrollIntoView();
}

function isShown(piece, drawing) {
  if (drawing.view === "lost" && piece.action === "kept") return false;
  if (drawing.view === "sent" && piece.action === "dropped") return false;
  if (drawing.view === "sent" && piece.action === "cleared" && !piece.kept_tokens) return false;
  if (!drawing.pattern || holds(piece, drawing)) return true;
  return unfolded(piece.pieces).some((inner) => isShown(inner, drawing));
}

function rowNodes(rows = [], drawing) {
  if (drawing.pattern) return batch(unfolded(rows).filter((piece) => isShown(piece, drawing)), drawing);
  return rows.flatMap((row) => {
    if (row.type !== "fold") return isShown(row, drawing) ? [pieceNode(row, drawing)] : [];
    const pieces = row.pieces.filter((piece) => isShown(piece, drawing));
    const at = pieces.findIndex((piece) => drawing.wanted.includes(piece));
    if (at < 0) return foldNodes(pieces, drawing, pieces.length === row.pieces.length && row.title);
    const wanted = pieceNode(pieces[at], drawing);
    return [...foldNodes(pieces.slice(0, at), drawing), wanted, ...foldNodes(pieces.slice(at + 1), drawing)];
  });
}

function batch(pieces, drawing) {
  const nodes = pieces.slice(0, BATCH).map((piece) => pieceNode(piece, drawing));
  return [...nodes, ...foldNodes(pieces.slice(BATCH), drawing)];
}

function foldNodes(pieces, drawing, title) {
  if (!pieces.length) return [];
  const tokens = pieces.reduce((sum, piece) => sum + (piece.tokens ?? 0), 0);
  const label = `${title || `${figure(pieces.length)} more`}${tokens ? ` · ${counted(tokens, "token")}` : ""}`;
  const fold = button(label, () => fold.replaceWith(...batch(pieces, drawing)), { className: "fold" });
  if (pieces.every((piece) => piece.action === "dropped")) fold.classList.add("dropped");
  return [fold];
}

function pieceNode(piece, drawing) {
  const { speaker, action, text } = piece;
  const share = shareOf(piece);
  const className = `${speaker ? "message" : "piece"} is-${action}`;
  const node = element("article", { className }, heading(piece, share));
  if (share) node.classList.add(`in-${share}`);
  if (piece === drawing.wanted.at(-1)) node.classList.add("wanted");
  if (text && drawing.view !== "outline") {
    const style = piece.kind === "text" || piece.kind === "hit" ? "text" : "text code";
    node.append(element("div", { className: style, dir: "auto" }, ...textNodes(text, drawing)));
  }
  // A piece that matches by its name shows all that it holds.
  const inner = drawing.pattern && holds(piece, drawing) ? { ...drawing, pattern: null } : drawing;
  node.append(...rowNodes(piece.pieces, inner));
  return node;
}

function heading(piece, share) {
  const { speaker, index, kind, name, source, score, tags = [], repairs = [], action } = piece;
  const title = span(
    "title",
    index !== undefined && span("index", String(index)),
    speaker && element("strong", {}, speaker),
    (kind !== "text" || !speaker) && span("kind", speaker === "tool" ? kind.replace(/^tool /, "") : kind),
    source && element("code", {}, source),
    name && element("bdi", { className: source ? "muted" : "name" }, name),
    score !== undefined && span("tag", `score ${Number(score.toPrecision(5))}`),
    ...tags.map((tag) => span("tag", tag === share && span(`swatch ${share}`), tag)),
    ...repairs.map((repair) => span("tag repair", `repair: ${repair}`)),
  );
  const fate = span("fate", ...size(piece), span(`badge ${action}`, action));
  // The pieces of a message that stays name their own keys.
  const isTold = action === "cut" && unfolded(piece.pieces).some((inner) => inner.keys);
  return element("div", { className: "heading" }, title, fate, !isTold && remedy(piece));
}

function size({ tokens, kept_tokens, action }) {
  if (tokens === undefined) return [];
  const meter = span("meter", sized("", tokens ? Math.min(kept_tokens / tokens, 1) : Number(action === "kept")));
  return [span("tokens", action === "kept" ? figure(tokens) : `${figure(kept_tokens)} of ${figure(tokens)}`), meter];
}

function remedy({ keys }) {
  if (!keys) return null;
  const values = shown.report.to_keep_all;
  const names = keys.flatMap((key, number) => [number ? " + " : "", element("code", {}, key)]);
  if (!keys.every((key) => key in values)) return span("keys", "bound by ", ...names);
  const raised = Object.fromEntries(keys.map((key) => [key, values[key]]));
  const title = `Bring it back: ${keys.map((key) => `${key}: ${values[key]}`).join(", ")}`;
  const onclick = () => shown.change(raised);
  return span("keys", element("button", { type: "button", title, onclick }, "raise ", ...names));
}
