// Sends the pasted request to be fitted whenever it or a setting changes.

import { buildControls } from "./controls.js";
import { byId } from "./dom.js";
import { showError, showReport } from "./result.js";

const [request, sample, tenant, api, reset] = ["request", "sample", "tenant", "api", "reset"].map(byId);
const choices = await (await fetch("explain/choices")).json();
let overrides = {};
let busy = false;
let stale = false;

const shows = buildControls(choices.presets, (key, value) => {
  overrides[key] = value;
  refresh();
});

/** One call at a time, so that a dragged slider queues no work and the last answer is for the last setting. */
async function refresh() {
  reset.disabled = !Object.keys(overrides).length;
  stale = true;
  if (busy) return;
  busy = true;
  while (stale) {
    stale = false;
    show(await explain());
  }
  busy = false;
}

async function explain() {
  if (!request.value.trim()) return { error: "" };
  const query = new URLSearchParams({ tenant: tenant.value, api: api.value, overrides: JSON.stringify(overrides) });
  const sent = { method: "POST", headers: { "content-type": "application/json" }, body: request.value };
  try {
    return await (await fetch(`explain?${query}`, sent)).json();
  } catch {
    return { error: "The gateway did not answer." };
  }
}

function show(answer) {
  if ("error" in answer) return showError(answer.error);
  showReport(answer);
  for (const key in shows) if (!(key in overrides)) shows[key](answer.settings[key]);
}

function loadSample() {
  request.value = choices.samples[sample.selectedIndex]?.text ?? "";
  refresh();
}

sample.append(...choices.samples.map(({ title }) => new Option(title)), new Option("Your own"));
tenant.append(...choices.tenants.map((name) => new Option(name, name)));
api.append(...choices.apis.map((name) => new Option(name)));
sample.onchange = loadSample;
api.onchange = refresh;
request.oninput = () => {
  sample.selectedIndex = choices.samples.length;
  refresh();
};
tenant.onchange = reset.onclick = () => {
  overrides = {};
  refresh();
};
loadSample();
