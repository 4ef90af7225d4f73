// Draws the verdict, the bars and the notes.

import { button, byId, element, figure, sized, span } from "./dom.js";
import { SHARES } from "./pieces.js";

const MOST_FITTED = 1_000_000; // characters; more takes seconds to lay out

export function showBusy(isBusy) {
  byId("busy").hidden = !isBusy;
  byId("outputs").ariaBusy = isBusy;
}

/** An empty message stands for an empty box. */
export function showError({ error, canRetry }) {
  for (const card of document.querySelectorAll(".result")) card.hidden = true;
  byId("tokens").textContent = error ? "" : "Paste a request, or pick a sample";
  byId("outcome").hidden = true;
  byId("error").hidden = !error;
  byId("error").firstChild.textContent = error;
  byId("retry").hidden = !canRetry;
}

export function showSummary(report, change) {
  const { tokens, refusal } = report;
  const outcome = report.model_is_allowed ? report.outcome : "refused";
  const [before, after] = [tokens.before, tokens.after].map(figure);
  byId("error").hidden = true;
  for (const card of document.querySelectorAll(".result")) card.hidden = false;
  byId("tokens").textContent = refusal ? `${after} tokens cannot be cut` : `${before} → ${after} tokens`;
  Object.assign(byId("outcome"), { textContent: outcome, className: `badge ${outcome}`, hidden: false });
  byId("facts").textContent = facts(report).join(" · ");
  byId("bars").replaceChildren(...["before", "after"].flatMap((stage) => bar(stage, report)));
  byId("notes").replaceChildren(...report.notes.map((each) => note(each, change)));
  byId("fitted").textContent = report.request.slice(0, MOST_FITTED);
  if (report.request.length > MOST_FITTED) byId("fitted").append("\n… gateway explain --json prints the rest.");
  byId("fitted-card").hidden = Boolean(refusal);
}

function facts({ tokens, cap, asked_cap, api, api_is_guess, model }) {
  const lowered = asked_cap !== null && asked_cap !== cap ? ` (it asked for ${figure(asked_cap)})` : "";
  return [
    tokens.limit === null ? "No limit on the prompt" : `The prompt may take ${figure(tokens.limit)}`,
    cap !== null && `reply capped at ${figure(cap)}${lowered}`,
    `${api} API${api_is_guess ? " (a guess)" : ""}`,
    `${tokens.exact ? "counted exactly" : "estimated"}${model ? ` for ${model.slice(0, 80)}` : ""}`,
  ].filter(Boolean);
}

function note({ topic, text, keys, quote }, change) {
  const words = text.split("`").map((part, number) => (number % 2 ? element("code", {}, part) : part));
  const told = quote && element("details", {}, element("summary", {}, "What the client is told"), quote);
  const apply = keys && button("Try it", () => change(keys));
  return element("div", { className: `note ${topic}` }, element("div", {}, ...words, told), apply);
}

function bar(stage, { shares, tokens, refusal }) {
  const full = Math.max(tokens.before, tokens.limit, 1);
  const track = span("track", ...SHARES.map((share) => sized(share, shares[stage][share] / full)));
  if (tokens.limit > 0) track.append(sized("limit", tokens.limit / full));
  track.classList.toggle("early", tokens.limit / full < 0.15);
  const legend = SHARES.map((share) => span("", span(`swatch ${share}`), `${share} ${figure(shares[stage][share])}`));
  return [span("muted", refusal && stage === "after" ? "at least" : stage), track, span("legend", ...legend)];
}
