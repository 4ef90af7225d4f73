// Draws a report.

import { byId, element } from "./dom.js";

const SHARES = ["pinned", "context", "history"];
const MOST_ROWS = 2000; // more would make the sliders drag
const MODES = {
  shadow: "With mode: shadow the original is forwarded. This is what enforce would do.",
  off: "With mode: off requests are only relayed, so no limit applies.",
};

const figure = (number) => number.toLocaleString("en");
const span = (className, ...children) => element("span", { className }, ...children);

export function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
  byId("result").hidden = true;
}

export function showReport(report) {
  const { tokens, outcome, items } = report;
  byId("error").hidden = true;
  byId("result").hidden = false;
  const [before, after] = [tokens.before, tokens.after].map(figure);
  byId("tokens").textContent = report.refusal ? `${after} tokens cannot be cut` : `${before} → ${after} tokens`;
  Object.assign(byId("outcome"), { textContent: outcome, className: `badge ${outcome}` });
  byId("facts").textContent = facts(report).join(" · ");
  byId("bars").replaceChildren(...["before", "after"].flatMap((stage) => bar(stage, report)));
  byId("notes").replaceChildren(...notes(report).map((note) => element("p", {}, note)));
  byId("items").replaceChildren(...rows(items));
  byId("items-card").hidden = !items.length;
  byId("fitted").textContent = report.request;
  byId("fitted-card").hidden = Boolean(report.refusal);
}

function facts({ tokens, cap, api }) {
  return [
    tokens.limit === null ? "No limit on the prompt" : `The prompt may take ${figure(tokens.limit)}`,
    cap !== null && `reply capped at ${figure(cap)}`,
    `${api} API`,
    tokens.exact ? "counted exactly" : "estimated",
  ].filter(Boolean);
}

function notes({ refusal, presets, mode, items }) {
  const preset = presets.length && `No hits were recognised. The layout ${presets[0]} would find some.`;
  const unlisted = items.length > MOST_ROWS && `Only the first ${figure(MOST_ROWS)} items are listed.`;
  return [refusal || preset, MODES[mode], unlisted].filter(Boolean);
}

function sized(className, tokens, full) {
  const part = span(className);
  part.style.width = `${(100 * tokens) / (full || 1)}%`;
  part.hidden = !tokens;
  return part;
}

function bar(stage, { shares, tokens }) {
  const full = Math.max(tokens.before, tokens.limit);
  const track = span("track", ...SHARES.map((share) => sized(share, shares[stage][share], full)));
  if (tokens.limit !== null) track.append(sized("limit", tokens.limit, full));
  const legend = SHARES.map((share) => span("", span(`swatch ${share}`), `${share} ${figure(shares[stage][share])}`));
  return [span("stage", stage), track, span("legend", ...legend)];
}

function rows(items) {
  const listed = items.slice(0, MOST_ROWS);
  const largest = Math.max(...listed.map((item) => item.tokens));
  return listed.map((item) => {
    const whole = sized("whole", item.tokens, largest);
    whole.append(sized("left", item.kept_tokens, item.tokens));
    const cells = [
      [span("kind", item.kind.replace("_", " ")), " ", item.id],
      [span(`badge ${item.action}`, item.action)],
      [whole],
      [`${figure(item.kept_tokens)} of ${figure(item.tokens)}`],
      [item.reason ?? ""],
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
  });
}
