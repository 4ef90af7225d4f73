// The budget's sliders, numbers and switches.

import { byId, element } from "./dom.js";

// Each slider's least value and its usual end. A larger setting moves the end.
const LIMITS = {
  input_max_tokens: [1, 8000],
  response_max_tokens: [1, 2000],
  prompt_safety_tokens: [0, 1000],
  context_max_tokens: [0, 6000],
  memory_max_tokens: [0, 2000],
  context_max_chunks: [0, 12],
  history_window_turns: [0, 20],
};
const SELECTIONS = { context_selection: ["rank", "relevance"], history_selection: ["recent", "relevance"] };

/** Builds the controls, which call `change(key, value)`. Gives a function for each key that shows its value. */
export function buildControls(presets, change) {
  const shows = { layouts: layouts(presets, (names) => change("layouts", names)) };
  for (const key in LIMITS) shows[key] = limit(key, (value) => change(key, value));
  for (const key in SELECTIONS) shows[key] = selection(key, (value) => change(key, value));
  return shows;
}

function limit(key, change) {
  const [min, usualEnd] = LIMITS[key];
  const slider = element("input", { type: "range", min, max: usualEnd, ariaLabel: `${key} slider` });
  const number = element("input", { type: "number", min, id: key, placeholder: "no limit" });
  const slideTo = (value) => {
    slider.max = Math.max(usualEnd, 2 * value);
    slider.value = value ?? slider.max;
  };
  slider.oninput = () => {
    number.value = slider.value;
    change(slider.valueAsNumber);
  };
  number.oninput = () => {
    if (number.validity.badInput) return; // it reads as empty, which would mean no limit
    const value = number.value === "" ? null : number.valueAsNumber;
    slideTo(value);
    change(value);
  };
  byId("limits").append(element("label", { htmlFor: key }, key), slider, number);
  return (value) => {
    number.value = value ?? "";
    slideTo(value);
  };
}

function selection(key, change) {
  const select = element("select", { id: key }, ...SELECTIONS[key].map((mode) => new Option(mode)));
  select.onchange = () => change(select.value);
  byId("selections").append(element("label", {}, key, select));
  return (value) => (select.value = value);
}

function layouts(presets, change) {
  const boxes = presets.map((value) => element("input", { type: "checkbox", value }));
  byId("layouts").append(...boxes.map((box) => element("label", {}, box, box.value)));
  byId("layouts").onchange = () => change(boxes.filter((box) => box.checked).map((box) => box.value));
  return (names) => boxes.forEach((box) => (box.checked = names.includes(box.value)));
}
