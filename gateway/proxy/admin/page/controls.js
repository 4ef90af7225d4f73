// The budget's sliders, numbers and switches, and the changes to them as YAML.

import { byId, element, span } from "./dom.js";

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Builds the controls, which call `change({key: value})`. Gives a function that shows a budget in them. */
export function buildControls(controls, change) {
  const rows = controls.map((control) => {
    const { key, about, rare, range, choices } = control;
    const kind = range ? number : choices ? choice : boxes;
    const { nodes, show } = kind(control, (value) => change({ [key]: value }));
    const layer = span("layer");
    const name = element("label", { htmlFor: key, title: about }, key);
    const row = element("div", { className: "control" }, element("div", { className: "name" }, name, layer), ...nodes);
    byId(rare ? "rare-controls" : "controls").append(row);
    return { control, row, layer, show };
  });
  return ({ configured, layers }, overrides) => {
    for (const { control, row, layer, show } of rows) {
      const { key } = control;
      const value = key in overrides ? overrides[key] : configured[key];
      const isChanged = !same(value, configured[key]);
      const origin = layers[key] ? `in ${layers[key].join(".")}` : "by default";
      show(value);
      row.classList.toggle("changed", isChanged);
      layer.textContent = isChanged ? `was ${spelled(configured[key], control)} ${origin}` : origin;
      if (isChanged && control.rare) byId("rare").open = true;
    }
  };
}

function spelled(value, { range, unset = range ? "no limit" : "auto" }) {
  return Array.isArray(value) ? `[${value.join(", ")}]` : String(value ?? unset);
}

function number(control, change) {
  const { key, step = 1, range: [min, usualEnd] } = control;
  const slider = element("input", { type: "range", min, max: usualEnd, step, ariaLabel: `${key} slider` });
  const box = element("input", { type: "number", min, step, id: key, placeholder: spelled(null, control) });
  const typed = () => (box.value === "" ? null : box.valueAsNumber);
  const slideTo = (value) => {
    if (step === 1) slider.max = Math.max(usualEnd, 2 * value);
    slider.value = value ?? slider.max;
    slider.classList.toggle("unset", value === null);
  };
  slider.oninput = () => {
    box.value = slider.value;
    slider.classList.remove("unset");
    change(slider.valueAsNumber);
  };
  box.oninput = () => {
    if (box.validity.badInput) return; // it reads as empty, which would mean no limit
    slideTo(typed());
    change(typed());
  };
  const show = (value) => {
    if (value !== null && value === typed()) return; // or the slider's end would run from a dragging hand
    box.value = value ?? "";
    slideTo(value);
  };
  return { nodes: [slider, box], show };
}

function choice(control, change) {
  const { key, choices } = control;
  const select = element("select", { id: key }, ...choices.map((value) => new Option(spelled(value, control))));
  select.onchange = () => change(choices[select.selectedIndex]);
  return { nodes: [select], show: (value) => (select.selectedIndex = choices.indexOf(value)) };
}

function boxes({ key, some }, change) {
  const all = some.map((value) => element("input", { type: "checkbox", value }));
  const labels = all.map((box) => element("label", {}, box, box.value));
  const set = element("fieldset", { id: key, ariaLabel: key }, ...labels);
  set.onchange = () => change(all.filter((box) => box.checked).map((box) => box.value));
  return { nodes: [set], show: (names) => all.forEach((box) => (box.checked = names.includes(box.value))) };
}

export function showChanges({ yaml, tenant_yaml }, hasOverrides) {
  const [text, copy, forTenant] = ["yaml", "copy", "for-tenant"].map(byId);
  byId("changes").hidden = byId("to-changes").hidden = !hasOverrides;
  byId("to-changes").onclick = () => byId("changes").scrollIntoView({ block: "nearest" });
  byId("scope").hidden = !tenant_yaml;
  text.hidden = copy.hidden = !yaml;
  forTenant.onchange = () => {
    const isOwn = tenant_yaml && forTenant.checked;
    text.textContent = isOwn ? tenant_yaml : yaml;
    copy.textContent = "Copy YAML";
    const shared = tenant_yaml && !isOwn ? " Keys outside “tenants” reach other tenants too." : "";
    byId("yaml-hint").textContent = yaml ? `Merge these keys into those sections of the config.${shared}` : "";
  };
  forTenant.onchange();
  copy.onclick = async () => {
    getSelection().selectAllChildren(text);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const isCopied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    copy.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected: copy it";
  };
}
