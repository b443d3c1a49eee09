import "./actions.js";
import { getFocusSelectors, restoreFocus } from "./focus.js";
import { isPlainClick } from "./requests.js";

// A page restored from the back/forward cache would show the picks from before the last click,
// or a history that its owner has signed out of.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

// Back returns the focus to the link that was followed, so that Tab continues from there.
addEventListener("click", ({ target }) => {
  const link = target.closest("main a[href]");
  if (!link || link.pathname === location.pathname) return;
  history.replaceState({ focus: getFocusSelectors(link), top: link.getBoundingClientRect().top }, "");
});
if (history.state?.focus) {
  const { focus, top } = history.state;
  restoreFocus(focus);
  const link = document.activeElement.closest("a");
  // The browser restores an offset, which is wrong if the filter panel above the link was open.
  const restorePosition = () => {
    if (link) scrollBy(0, link.getBoundingClientRect().top - top);
    history.replaceState(null, "");
  };
  addEventListener("pageshow", () => setTimeout(restorePosition), { once: true });
}

function getSortedUrl(href) {
  const url = new URL(href);
  url.searchParams.sort();
  return url.origin + url.pathname + url.search;
}

// history.back() also restores the scroll position and the focus, which the link alone would reset.
document.querySelector("[data-back]")?.addEventListener("click", (event) => {
  const isFromSearch = document.referrer && getSortedUrl(document.referrer) === getSortedUrl(event.currentTarget.href);
  if (history.length > 1 && isFromSearch && !location.hash && isPlainClick(event)) {
    event.preventDefault();
    history.back();
  }
});

// Keep the check-out after the check-in.
document.addEventListener("change", ({ target }) => {
  if (target.name !== "check_in" || !target.value) return;
  const checkOut = target.form.elements.check_out;
  checkOut.min = new Date(target.valueAsNumber + 24 * 3600 * 1000).toISOString().slice(0, 10);
  if (checkOut.value < checkOut.min) checkOut.value = checkOut.min;
});

// Merge the form's trip into the destination links, which may hold a sentence's filters.
document.addEventListener("change", ({ target }) => {
  const names = [["check_in", "check_out"], ["adults", "children", "rooms"]].find((group) => group.includes(target.name));
  if (!names || !target.closest(".hero")) return;
  for (const link of document.querySelectorAll("ul.tiles a")) {
    const params = new URLSearchParams(link.search);
    if (names.includes("adults")) params.delete("guests");
    for (const name of names) {
      const { value } = target.form.elements[name];
      if (value) params.set(name, value);
      else params.delete(name);
    }
    link.search = params;
  }
});

// Hide the price and the Book link, which are stale until the edited form is submitted.
document.querySelector(".booking")?.addEventListener("input", (event) => {
  event.currentTarget.closest(".detail").classList.add("edited");
});

// Remove a photo that fails to load, to reveal the placeholder. Some fail before this script runs.
const PHOTO_SELECTOR = "img.card-image, .gallery img";
addEventListener("error", ({ target }) => target.matches?.(PHOTO_SELECTOR) && target.remove(), true);
for (const photo of document.querySelectorAll(PHOTO_SELECTOR)) {
  if (photo.complete && photo.currentSrc) photo.decode().catch(() => photo.remove());
}
