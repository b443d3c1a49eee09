// Keeps the keyboard focus on the same control when the page's markup is replaced or reloaded.

// Return selectors for an element, then for the nearest things to it that may outlast it.
export function getFocusSelectors(element) {
  const selectors = element.id ? [`#${CSS.escape(element.id)}`] : [];
  const card = element.closest(".hotel[id], .detail[id]");
  if (card && element.dataset.action) selectors.push(`#${card.id} [data-action="${element.dataset.action}"]`);
  if (card) selectors.push(`#${card.id} h3 a`);
  if (element.matches("summary")) selectors.push(`#${CSS.escape(element.parentElement.id || "main")} summary`);
  if (element.closest("#map")) selectors.push("#map");
  const section = element.closest("section[id]");
  return [...selectors, ...(section ? [`#${section.id} h2`] : []), "#results-title", "h1"];
}

export function restoreFocus(selectors) {
  const element = selectors.map((selector) => document.querySelector(selector)).find(Boolean);
  if (element?.matches("h1, h2")) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}

// Call `replace`, and restore the focus if it removed the focused element.
export function preserveFocus(replace) {
  const element = document.activeElement;
  const selectors = getFocusSelectors(element);
  replace();
  if (!element.isConnected) restoreFocus(selectors);
}
