// Creates the Leaflet map. Leaflet takes strings as HTML, so it is given only elements.
import { createElement } from "./requests.js";

// The credit is plain text, but OpenStreetMap's licence requires its name to link to that licence.
function buildAttribution(credit) {
  const href = "https://www.openstreetmap.org/copyright";
  const parts = credit.split(/(OpenStreetMap)/i);
  return createElement("span", {}, ...parts.map((text, index) => (index % 2 ? createElement("a", { href }, text) : text))).outerHTML;
}

export function createPin(point, html) {
  return L.marker(point, { icon: L.divIcon({ html, className: "pin-anchor", iconSize: null }), keyboard: false, autoPanOnFocus: false, riseOnHover: true });
}

export const container = document.getElementById("map");
// With `fadeAnimation`, a closed popup and its focusable links stay in the document for 200 ms.
export const map = container && L.map(container, { fadeAnimation: false, scrollWheelZoom: false, worldCopyJump: true, maxZoom: 19 });

if (map) {
  const { tiles, credit } = container.dataset;
  L.tileLayer(tiles, { attribution: buildAttribution(credit), maxZoom: 19, referrerPolicy: "origin" }).addTo(map);
  // Leaflet makes the map focusable only now, after site.js has restored the focus.
  if (history.state?.focus?.includes("#map")) container.focus({ preventScroll: true });
  const hotel = container.closest("[data-point]");
  if (hotel) {
    const point = hotel.dataset.point.split(",").map(Number);
    map.setView(point, 15);
    createPin(point, createElement("span", { className: "pin best" }, hotel.querySelector("h1").textContent)).addTo(map);
  }
}
