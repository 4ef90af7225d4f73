// Sends the request to be fitted whenever it or a setting changes.

import { ask } from "./ask.js";
import { buildControls, showChanges } from "./controls.js";
import { showConversation } from "./conversation.js";
import { byId } from "./dom.js";
import { buildDrafts } from "./drafts.js";
import { showBusy, showError, showSummary } from "./summary.js";

const [tenant, api, model] = ["tenant", "api", "model"].map(byId);
const overridesByTenant = new Map();
const overrides = () => overridesByTenant.get(tenant.value) ?? {};
let busy = false;
let stale = false;

byId("budget-card").open = matchMedia("(width > 900px)").matches;
byId("retry").onclick = () => location.reload();
const choices = await ask("explain/choices");
if (choices.error) {
  showError(choices);
  throw new Error(choices.error);
}
const requestText = buildDrafts(choices.samples, refresh);
const showBudget = buildControls(choices.controls, change);

function change(keys) {
  overridesByTenant.set(tenant.value, { ...overrides(), ...keys });
  refresh();
}

/** One call at a time, so that a dragged slider queues no work and the last answer is for the last setting. */
async function refresh() {
  stale = true;
  if (busy) return;
  showBusy((busy = true));
  try {
    while (stale) {
      stale = false;
      const asked = tenant.value;
      const answer = await explain(requestText());
      if (asked === tenant.value) show(answer);
    }
  } finally {
    showBusy((busy = false));
  }
}

async function explain(body) {
  const settings = { tenant: tenant.value, api: api.value, model: model.value, overrides: JSON.stringify(overrides()) };
  const sent = { method: "POST", headers: { "content-type": "application/json" }, body };
  const answer = await ask(`explain?${new URLSearchParams(settings)}`, sent);
  return body.trim() || answer.canRetry ? answer : { ...answer, error: "" };
}

function show(answer) {
  if (answer.configured) {
    showBudget(answer, overrides());
    showChanges(answer, Object.keys(overrides()).length > 0);
  }
  if ("error" in answer) return showError(answer);
  showSummary(answer, change);
  showConversation(answer, change);
}

tenant.append(...choices.tenants.map((name) => new Option(name, name)));
api.append(...choices.apis.map((name) => new Option(name)));
tenant.onchange = api.onchange = model.oninput = byId("retry").onclick = refresh;
byId("reset").onclick = () => {
  overridesByTenant.delete(tenant.value);
  refresh();
};
refresh();
