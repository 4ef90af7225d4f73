// The samples and the user's own requests. Whatever was typed or pasted stays until the page is closed.

import { byId, figure } from "./dom.js";

const MOST_EDITABLE = 1_000_000; // characters; a text box takes seconds to lay out more
const HINT = "Paste a request's JSON body, or drop its file here";

/** Calls `change` whenever the request does. Gives a function for its text. */
export function buildDrafts(samples, change) {
  const [list, box] = [byId("sample"), byId("request")];
  const texts = [...samples.map(({ text }) => text), ""];
  list.append(...samples.map(({ title }) => new Option(title)), new Option("Your own"));

  function show() {
    const text = texts[list.selectedIndex];
    const fits = text.length <= MOST_EDITABLE;
    box.value = fits ? text : "";
    box.placeholder = fits ? HINT : `This request has ${figure(text.length)} characters, too many to edit here.`;
  }

  /** An edit of a sample, or of what the box cannot show, starts another request. */
  function keep(text) {
    if (list.selectedIndex < samples.length || texts[list.selectedIndex].length > MOST_EDITABLE) {
      if (!texts.includes("")) list.append(new Option(`Your own ${texts.push("") - samples.length}`));
      list.selectedIndex = texts.indexOf("");
    }
    texts[list.selectedIndex] = text;
  }

  function load(text) {
    keep(text);
    show();
    change();
  }

  list.onchange = () => {
    show();
    change();
  };
  box.oninput = () => {
    keep(box.value);
    box.placeholder = HINT;
    change();
  };
  box.onpaste = (event) => {
    const text = event.clipboardData.getData("text");
    if (text.length <= MOST_EDITABLE) return;
    event.preventDefault();
    load(text);
  };
  box.ondragover = (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  };
  box.ondrop = async (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    load(await file.text());
  };
  show();
  return () => texts[list.selectedIndex];
}
