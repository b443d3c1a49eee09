// Draws the favoured area and the opened hotels on the street map.
import { map } from "./map.js";

const { likely, possible, opened } = JSON.parse(document.getElementById("favoured-area").textContent);
map.fitBounds([...possible, ...opened], { padding: [20, 20], maxZoom: 15 });
L.polygon(possible, { className: "possible", interactive: false }).addTo(map);
L.polygon(likely, { className: "likely", interactive: false }).addTo(map);
for (const point of opened) L.circleMarker(point, { className: "opened-marker", radius: 6, interactive: false }).addTo(map);
