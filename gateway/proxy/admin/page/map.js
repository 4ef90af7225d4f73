// The whole prompt as one strip, in which each token has the same width.

import { byId } from "./dom.js";
import { shareOf, unfolded } from "./pieces.js";

const SEAM = 0.5; // of a pixel, by which each run overlaps the next, so that no gap shows and no run vanishes

const [map, canvas] = [byId("map"), byId("map").firstElementChild];
let runs = [];

/** A click calls `goTo` with the way from a message to the piece there. */
export function drawMap(messages, goTo) {
  runs = messages.flatMap((message) => runsOf([message], shareOf(message)));
  const total = runs.reduce((sum, run) => sum + run.tokens, 0);
  let used = 0;
  for (const run of runs) Object.assign(run, { start: used / total, end: (used += run.tokens) / total });
  map.onclick = ({ offsetX }) => {
    if (total) goTo((runs.find((run) => run.end > offsetX / map.clientWidth) ?? runs.at(-1)).way);
  };
  paint();
}

/** Only what is sent is painted. What is lost is the strip's background. */
function paint() {
  const width = (canvas.width = map.clientWidth * devicePixelRatio);
  const [brush, colours] = [canvas.getContext("2d"), new Map()];
  for (const { share, start, end, tokens } of runs) {
    if (!share || !tokens) continue;
    if (!colours.has(share)) colours.set(share, getComputedStyle(map.querySelector(`.${share}`)).backgroundColor);
    brush.fillStyle = colours.get(share);
    brush.fillRect(start * width, 0, (end - start) * width + SEAM, canvas.height);
  }
}

new ResizeObserver(paint).observe(map);
matchMedia("(prefers-color-scheme: dark)").onchange = paint;

/** A piece's tokens are spread over its text by length. A run that is lost has no share. */
function runsOf(way, outerShare) {
  const piece = way.at(-1);
  const { kind, tokens, kept_tokens, text = [] } = piece;
  const share = kind === "hit" && outerShare === "pinned" ? "context" : outerShare;
  const inner = unfolded(piece.pieces).filter((each) => each.tokens !== undefined);
  if (inner.length) {
    const rest = tokens - inner.reduce((sum, each) => sum + each.tokens, 0);
    const own = { way, share: piece.action !== "dropped" && share, tokens: Math.max(rest, 0) };
    return [own, ...inner.flatMap((each) => runsOf([...way, each], share))];
  }
  const stretches = text.filter(({ mark }) => mark !== "added");
  const length = stretches.reduce((sum, { text }) => sum + text.length, 0);
  if (!length) return [{ way, share, tokens: kept_tokens }, { way, tokens: Math.max(tokens - kept_tokens, 0) }];
  const rate = tokens / length;
  return stretches.map(({ mark, text }) => ({ way, share: mark === "kept" && share, tokens: rate * text.length }));
}
