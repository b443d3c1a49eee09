const TIMEOUT_MS = 20_000;

// Fetch and parse HTML. A 400 response is a page that explains an invalid search, and no failure.
export async function fetchDocument(url, { signal, ...options }) {
  const response = await fetch(url, {
    ...options,
    headers: { "X-Requested-With": "fetch" },
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]),
  });
  if (!response.ok && response.status !== 400) throw new Error(`${url} returned ${response.status}`);
  return { url: response.url, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createFailureMessage() {
  return createElement("span", { className: "error", role: "alert" }, document.body.dataset.failureMessage);
}

export function isPlainClick(event) {
  return !(event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

let pointerRelease = Promise.resolve();
addEventListener("pointerdown", () => {
  pointerRelease = new Promise((resolve) => {
    const listeners = new AbortController();
    // The timeout lets the click, which follows the release, be dispatched first.
    const release = () => {
      listeners.abort();
      setTimeout(resolve);
    };
    for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, release, { capture: true, signal: listeners.signal });
  });
}, true);

// A click is lost if its target is replaced between the press and the release.
export function waitForPointerRelease() {
  return pointerRelease;
}
