// The search box as an ARIA combobox. Without this script, the server resolves the submitted text.
const DEBOUNCE_MS = 120;

const box = document.querySelector(".search-box");
const input = box.querySelector("input");
const listbox = box.querySelector("[role=listbox]");
const status = box.querySelector("[role=status]");
let suggestions = [];
let activeIndex = -1;
let controller = new AbortController();

Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
input.setAttribute("aria-controls", listbox.id);

function setActiveIndex(index) {
  activeIndex = index;
  for (const [optionIndex, option] of [...listbox.children].entries()) {
    option.ariaSelected = String(optionIndex === index);
  }
  const option = listbox.children[index];
  if (option) input.setAttribute("aria-activedescendant", option.id);
  else input.removeAttribute("aria-activedescendant");
  option?.scrollIntoView({ block: "nearest" });
}

function createOption(suggestion, index) {
  const option = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  const appendText = (tag, textContent) => option.append(Object.assign(document.createElement(tag), { textContent }), " ");
  appendText("span", suggestion.label);
  appendText("small", box.dataset[suggestion.kind]);
  if (suggestion.ignored) appendText("em", `${box.dataset.ignored} ${suggestion.ignored}`);
  option.addEventListener("click", () => submitSuggestion(suggestion));
  return option;
}

function render(results, message = "") {
  suggestions = results;
  listbox.replaceChildren(...results.map(createOption));
  listbox.hidden = !results.length;
  input.ariaExpanded = String(results.length > 0);
  status.textContent = message;
  status.className = message && !results.length ? "search-box-message" : "visually-hidden";
  setActiveIndex(-1);
}

// Cancel the pending request too, so that a late response cannot reopen the list.
function closeList() {
  controller.abort();
  render([]);
}

// The list is cleared first, so it never holds suggestions for an earlier text.
async function loadSuggestions() {
  closeList();
  if (!input.value.trim()) return;
  const { signal } = (controller = new AbortController());
  const query = new URLSearchParams({ q: input.value, destination: input.form.elements.from?.value ?? "" });
  await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  try {
    const response = await fetch(`${box.dataset.url}?${query}`, { signal, credentials: "omit" });
    const { results } = await response.json();
    signal.throwIfAborted();
    render(results, results.length ? `${box.dataset.count} ${results.length}` : box.dataset.empty);
  } catch {
    if (!signal.aborted) render([], box.dataset.failed);
  }
}

function submitSuggestion({ filters, hotel, ignored }) {
  const value = new URLSearchParams({ ...filters, hotel: hotel ?? "", ignored });
  const choice = Object.assign(document.createElement("input"), { type: "hidden", name: "choice", value });
  closeList();
  input.form.append(choice);
  input.form.requestSubmit();
  choice.remove();
}

input.addEventListener("input", loadSuggestions);
input.addEventListener("blur", closeList);
// Keep the focus in the input, whose blur would remove the option before its click.
listbox.addEventListener("mousedown", (event) => event.preventDefault());
input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    const count = suggestions.length;
    if (!count) loadSuggestions();
    else if (event.key === "ArrowDown") setActiveIndex((activeIndex + 1) % count);
    else setActiveIndex((Math.max(activeIndex, 0) + count - 1) % count);
  } else if (event.key === "Enter" && activeIndex >= 0) {
    event.preventDefault();
    submitSuggestion(suggestions[activeIndex]);
  } else if (event.key === "Escape") {
    closeList();
  }
});
