// Draws the hotels of the page's outline map on the Leaflet map.
import { createPin, map } from "../hotels/map.js";
import { createElement } from "../hotels/requests.js";

const stops = [...document.querySelectorAll(".route [data-coordinates]")];
if (map) {
  const points = stops.map((stop) => stop.dataset.coordinates.split(",").map(Number));
  map.fitBounds(points, { padding: [50, 50], maxZoom: 15 });
  L.polyline(points, { color: "#12585e", interactive: false }).addTo(map);
  for (const [index, stop] of stops.entries()) {
    createPin(points[index], createElement("span", { className: "pin best" }, stop.dataset.label)).addTo(map);
  }
}
