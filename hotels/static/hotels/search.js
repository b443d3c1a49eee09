// The search page. Its state is one query string: each control edits it, and it renders every control.
import { renderActions } from "./actions.js";
import { preserveFocus, restoreFocus } from "./focus.js";
import { createElement, createFailureMessage, fetchDocument, isPlainClick, waitForPointerRelease } from "./requests.js";

const panel = document.getElementById("filter-form");
const bar = document.querySelector(".search-bar");
const listing = document.getElementById("listing");
const failure = document.getElementById("search-failure");
const TRIP_NAMES = listing.dataset.tripNames.split(" ");
const PAGING_NAMES = ["page", "sorting", "ignored"];
const MULTIPLE_VALUE_NAMES = ["amenities", "attributes"];

function parseQuery(search) {
  const pairs = [...new URLSearchParams(search)].flatMap(([name, value]) =>
    (name === "amenities" ? value.toLowerCase().split(",") : [value]).map((part) => [name, part]),
  );
  const params = new URLSearchParams(pairs.filter(([, value]) => value));
  if (params.has("children")) params.set("children", params.getAll("children").join(","));
  return params;
}

// `state` is ahead of `renderedState` while a request is pending, or after it has failed.
let state = parseQuery(location.search);
let renderedState = parseQuery(location.search);
let request = null;
let addsHistoryEntry = false;

export function getState() {
  return new URLSearchParams(state);
}

export function getTrip() {
  return new URLSearchParams([...state].filter(([name]) => TRIP_NAMES.includes(name)));
}

function getUrl() {
  return location.pathname + (state.size ? `?${state}` : "");
}

function getTripInputs() {
  return [...bar.elements].filter(({ name, type }) => TRIP_NAMES.includes(name) && type !== "hidden");
}

// Write the state to the address bar, and to the links and forms that return to it.
function publishState() {
  const url = getUrl();
  if (String(state) !== String(parseQuery(location.search))) history[addsHistoryEntry ? "pushState" : "replaceState"](null, "", url);
  for (const input of document.querySelectorAll("input[name=next]")) input.value = url;
  const signInLink = document.getElementById("sign-in");
  if (signInLink) signInLink.search = new URLSearchParams({ next: url });
  const barNames = [...bar.querySelectorAll("[name]:not(#filter-params *)")].map(({ name }) => name);
  const filters = [...state].filter(([name]) => ![...barNames, "guests"].includes(name) && !PAGING_NAMES.includes(name));
  document.getElementById("filter-params").replaceChildren(...filters.map(([name, value]) => createElement("input", { type: "hidden", name, value })));
}

const editedInputs = new Set();

// `guests` has no input, and fills that of `adults`.
function getInputValue(name) {
  if (name !== "adults" || state.has(name) || !state.has("guests")) return state.get(name) ?? "";
  return state.get("guests") - (state.get("children")?.match(/\d+/g)?.length ?? 0);
}

function renderControls() {
  for (const input of [...panel.querySelectorAll("input:not([type=hidden])"), ...getTripInputs()]) {
    if (input.type === "checkbox") input.checked = state.has(input.name, input.value);
    else if (input.type !== "radio" && !editedInputs.has(input)) input.value = getInputValue(input.name);
  }
}

function renderPage(page) {
  renderActions(page);
  preserveFocus(() => {
    for (const details of panel.querySelectorAll("details[id][open]")) page.getElementById(details.id)?.toggleAttribute("open", true);
    for (const region of document.querySelectorAll("[data-region]")) region.replaceChildren(...(page.getElementById(region.id)?.childNodes ?? []));
    renderControls();
  });
  document.getElementById("search-status").textContent = document.getElementById("results-title")?.textContent ?? "";
}

// Request the page for `state`, and cancel any earlier request. Return whether it was rendered.
async function refresh(delayMs = 0) {
  request?.abort();
  const { signal } = (request = new AbortController());
  listing.ariaBusy = "true";
  failure.replaceChildren();
  try {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    const { url, page } = await fetchDocument(getUrl(), { signal });
    if (!page.getElementById("listing")) throw new Error(`${url} returned no listing`);
    await waitForPointerRelease();
    if (signal.aborted) return false;
    [state, renderedState] = [parseQuery(new URL(url).search), parseQuery(new URL(url).search)];
    renderPage(page);
  } catch {
    if (!signal.aborted) failure.append(createFailureMessage(), createElement("button", { onclick: () => refresh() }, failure.dataset.retryLabel));
    return false;
  }
  publishState();
  addsHistoryEntry = false;
  listing.ariaBusy = null;
  document.dispatchEvent(new Event("search:render"));
  return true;
}

// Apply `edit` to the state, and show the first page of its results.
export function updateSearch(edit, { isHistoryEntry = true, delayMs = 0 } = {}) {
  for (const name of PAGING_NAMES) state.delete(name);
  edit(state);
  // A price limit names its currency, so that a shared link means the same to everyone.
  const currency = panel.elements.currency?.value;
  if (currency && (state.has("min_price") || state.has("max_price"))) state.set("currency", currency);
  addsHistoryEntry ||= isHistoryEntry;
  return refresh(delayMs);
}

function readInput(input) {
  editedInputs.delete(input);
  if (input.name === "adults") state.delete("guests");
  if (input.type === "checkbox") state[input.checked ? "append" : "delete"](input.name, input.value);
  else if (input.value) state.set(input.name, input.value);
  else state.delete(input.name);
}

function isCompleteTrip() {
  const { check_in: checkIn, check_out: checkOut } = bar.elements;
  if (bar.elements.children.value && !bar.elements.adults.value) return false;
  return getTripInputs().every((input) => input.validity.valid) && !checkIn.value === !checkOut.value;
}

// On the window, so that site.js has already moved the check-out after a new check-in.
addEventListener("change", ({ target }) => {
  const isTripInput = getTripInputs().includes(target);
  // A date field fires `change` for each digit, so an incomplete trip waits for the next search.
  if (target.form !== panel && !(isTripInput && isCompleteTrip())) return;
  updateSearch(() => new Set([target, ...getTripInputs()]).forEach(readInput), { delayMs: isTripInput ? 300 : 0 });
});

for (const form of [panel, bar]) form.addEventListener("input", ({ target }) => editedInputs.add(target));

panel.addEventListener("submit", (event) => {
  event.preventDefault();
  updateSearch(() => [...panel.querySelectorAll("[type=number], [type=search]"), ...getTripInputs()].forEach(readInput));
});

// A link was rendered for `renderedState`, so only its difference from that applies to `state`.
function applyLink(linkState) {
  for (const [name, value] of renderedState) {
    if (!linkState.has(name, value)) state.delete(name, MULTIPLE_VALUE_NAMES.includes(name) ? value : undefined);
  }
  for (const [name, value] of linkState) {
    if (PAGING_NAMES.includes(name) || !renderedState.has(name, value)) state[MULTIPLE_VALUE_NAMES.includes(name) ? "append" : "set"](name, value);
  }
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.getAttribute("href").startsWith("#")) return;
  if (link.pathname !== location.pathname || !isPlainClick(event)) {
    if (listing.ariaBusy && link.closest(".hotel")) {
      const params = [...new URLSearchParams(link.search)].filter(([name]) => !TRIP_NAMES.includes(name));
      link.search = new URLSearchParams([...getTrip(), ...params]);
    }
    publishState();
    return;
  }
  const linkState = parseQuery(link.search);
  if (linkState.get("view") !== renderedState.get("view")) {
    // The map needs its own scripts and Content-Security-Policy, so this link loads a page.
    publishState();
    const previousState = getState();
    applyLink(linkState);
    [link.search, state] = [state, previousState];
    return;
  }
  event.preventDefault();
  const isRendered = await updateSearch(() => applyLink(linkState));
  // The visitor may have moved on to a field while the request was pending.
  if (isRendered && link.hash && !document.activeElement.matches("input")) {
    document.querySelector(link.hash)?.scrollIntoView();
    if (!document.activeElement.closest(".toolbar")) restoreFocus(["#results-title"]);
  }
});

document.addEventListener("submit", ({ target }) => target !== panel && publishState(), true);

addEventListener("popstate", () => {
  if (String(parseQuery(location.search)) === String(renderedState) && !listing.ariaBusy) return;
  [state, addsHistoryEntry] = [parseQuery(location.search), false];
  editedInputs.clear();
  refresh();
});
