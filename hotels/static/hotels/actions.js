// Submits Save, Compare and "Not for me" in the background, and updates every card of the hotel.
import { preserveFocus } from "./focus.js";
import { createElement, createFailureMessage, fetchDocument, isPlainClick, waitForPointerRelease } from "./requests.js";

// Requests are sequential, because each one rewrites a cookie that the next one reads.
let queue = Promise.resolve();
let pendingCount = 0;
const buttonsByHotel = new Map();
let shortlistLinks = null;

// Apply the responses so far. Markup that was requested before one of them would otherwise be stale.
export function renderActions(root) {
  for (const [hotelId, buttons] of buttonsByHotel) renderButtons(root, hotelId, buttons);
  if (shortlistLinks) root.getElementById("shortlists")?.replaceWith(shortlistLinks.cloneNode(true));
}

function renderButtons(root, hotelId, buttons) {
  for (const element of root.querySelectorAll(`[data-hotel="${hotelId}"] .buttons`)) element.replaceWith(buttons.cloneNode(true));
}

async function sendAction(form, url, body, button) {
  const { hotel: hotelId } = form.dataset;
  const cardId = form.closest("[id]").id;
  let message;
  try {
    const { page } = await fetchDocument(url, { method: "POST", body, keepalive: true });
    const buttons = page.querySelector(".buttons");
    if (!buttons) throw new Error(`${url} returned no buttons`);
    message = page.querySelector(".error");
    buttonsByHotel.set(hotelId, buttons);
    shortlistLinks = page.getElementById("shortlists");
    await waitForPointerRelease();
    preserveFocus(() => {
      renderButtons(document, hotelId, buttons);
      document.getElementById("shortlists").replaceChildren(...shortlistLinks.cloneNode(true).childNodes);
    });
  } catch {
    message = createFailureMessage();
  }
  button.ariaBusy = null;
  if (message) document.querySelector(`#${cardId} .card-actions`)?.append(message);
  pendingCount -= 1;
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!form.matches(".card-actions")) return;
  event.preventDefault();
  form.querySelector(".error")?.remove();
  button.ariaBusy = "true";
  pendingCount += 1;
  const body = new URLSearchParams(new FormData(form, button));
  queue = queue.then(() => sendAction(form, form.action, body, button));
});

// Leaving the page would discard the queued requests.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || !pendingCount || !isPlainClick(event)) return;
  event.preventDefault();
  const { href } = link;
  queue.then(() => location.assign(href));
});

addEventListener("submit", (event) => {
  if (!pendingCount || event.defaultPrevented) return;
  event.preventDefault();
  const { target: form, submitter } = event;
  // The values are copied now, because a field or the form itself may be removed meanwhile.
  const inputs = [...new FormData(form, submitter)].map(([name, value]) => createElement("input", { type: "hidden", name, value }));
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const copy = createElement("form", { action, method: form.getAttribute("method") ?? "get", hidden: true }, ...inputs);
  queue.then(() => document.body.appendChild(copy).submit());
});
