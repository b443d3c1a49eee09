// The search page's map. It shows the server's clusters, and its view is the search's `bbox`.
import { container, createPin, map } from "./map.js";
import { createElement, createFailureMessage, waitForPointerRelease } from "./requests.js";
import { getState, getTrip, updateSearch } from "./search.js";

const SEARCH_DELAY_MS = 250;
const MAX_INITIAL_ZOOM = 16;
const labels = container.dataset;
const pins = L.layerGroup().addTo(map);
const failure = document.getElementById("map-failure");
let request = null;
// The `bbox` that the view shows, or null if the view was fitted to the matches.
let viewBox = null;
let fittedQuery = null;
let isFitting = false;

function formatCount(count) {
  return count.toLocaleString(navigator.language, { notation: count < 10_000 ? "standard" : "compact" });
}

function formatPrice({ price, currency, display }, notation = "standard") {
  if (display) return `≈ ${formatPrice(display, notation)}`;
  const options = currency ? { style: "currency", currency, currencyDisplay: "narrowSymbol" } : {};
  return price ? price.toLocaleString(navigator.language, { ...options, notation, maximumFractionDigits: 0 }) : "";
}

function getVisibleBox() {
  const bounds = map.getBounds();
  const [west, east] = [bounds.getWest(), bounds.getEast()];
  const wrap = (longitude) => L.Util.wrapNum(longitude, [-180, 180], true);
  // The server reads a box that crosses the antimeridian only up to 180 degrees wide.
  const spansWorld = east - west >= 180 && (west < -180 || east > 180);
  const box = [spansWorld ? -180 : wrap(west), Math.max(bounds.getSouth(), -90), spansWorld ? 180 : wrap(east), Math.min(bounds.getNorth(), 90)];
  return box.map((degrees) => Number(degrees.toFixed(6))).join(",");
}

function toBounds([west, south, east, north]) {
  return L.latLngBounds([south, west], [north, east < west ? east + 360 : east]);
}

// Return the copy of `point` that is nearest to the view, which matters at the antimeridian.
function toVisiblePoint([latitude, longitude]) {
  return [latitude, longitude + 360 * Math.round((map.getCenter().lng - longitude) / 360)];
}

function zoomInto(marker) {
  const zoom = Math.max(map.getZoom() + 1, map.getBoundsZoom(toBounds(marker.bbox), false, [80, 60]));
  container.focus({ preventScroll: true });
  map.closePopup().setView(toBounds(marker.bbox).getCenter(), zoom);
}

function buildPopup(marker) {
  const trip = getTrip();
  const items = marker.hotels.map((hotel) => {
    const href = labels.hotelUrl.replace(/0\/$/, `${hotel.id}/`) + (trip.size ? `?${trip}` : "");
    const price = hotel.price ? ` ${formatPrice(hotel)} ${labels.perNight}${hotel.display ? ` (${formatPrice({ ...hotel, display: null })})` : ""}` : "";
    return createElement("li", {}, createElement("a", { href }, hotel.name), createElement("span", { className: "muted" }, price));
  });
  const content = createElement("div", { className: "map-popup" }, createElement("ul", {}, ...items));
  const label = labels.showAll.replace("{count}", formatCount(marker.count));
  if (marker.divisible) {
    content.append(createElement("button", { className: "quiet", onclick: () => zoomInto(marker) }, label));
  } else if (marker.count > items.length) {
    const params = getState();
    for (const name of ["view", "page"]) params.delete(name);
    params.set("bbox", marker.bbox.join(","));
    content.append(createElement("a", { className: "button quiet", href: `?${params}#results` }, label));
  }
  return content;
}

function focusPin(key) {
  (container.querySelector(`.pin[data-key="${key}"]`) ?? container).focus({ preventScroll: true });
}

function openPopup(marker) {
  const content = buildPopup(marker);
  L.popup({ maxHeight: 200, maxWidth: 210, offset: [0, -8], autoPanPaddingTopLeft: [50, 5] }).setLatLng(toVisiblePoint(marker.point)).setContent(content).openOn(map);
  content.querySelector("a").focus({ preventScroll: true });
  content.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    map.closePopup();
    focusPin(marker.point);
  });
}

function buildPin(marker) {
  const { count, best, hotels: [hotel] } = marker;
  const hasPrice = hotel && (count === 1 || best);
  const description = [
    best && labels.best,
    hasPrice && hotel.name,
    hasPrice && formatPrice(hotel),
    count > 1 && labels.count.replace("{count}", formatCount(count)),
  ].filter(Boolean).join(", ");
  const pin = createElement(
    "button",
    { className: `pin${best ? " best" : ""}${hasPrice ? "" : " cluster"}`, ariaLabel: description, title: description },
    hasPrice ? formatPrice(hotel, (hotel.display ?? hotel).price < 10_000 ? "standard" : "compact") || "•" : formatCount(count),
  );
  if (hasPrice && count > 1) pin.append(createElement("small", {}, `+${formatCount(count - 1)}`));
  Object.assign(pin.dataset, { key: marker.point, count });
  // Leaflet's own click event ignores the release at the end of a drag.
  return createPin(toVisiblePoint(marker.point), pin).on("click", () => (hotel ? openPopup(marker) : zoomInto(marker)));
}

// Return the markers of the search with `changes`, or null after a failure or a newer request.
async function fetchMarkers(changes) {
  request?.abort();
  const { signal } = (request = new AbortController());
  const params = getState();
  for (const [name, value] of Object.entries(changes)) params.set(name, value);
  failure.replaceChildren();
  try {
    const response = await fetch(`${labels.markersUrl}?${params}`, { signal });
    // The page itself explains an invalid search.
    if (response.status === 400) return [];
    const { markers } = await response.json();
    await waitForPointerRelease();
    return signal.aborted ? null : markers;
  } catch {
    if (!signal.aborted) failure.append(createFailureMessage());
    return null;
  }
}

async function renderMarkers() {
  const markers = await fetchMarkers({ bbox: viewBox ?? getVisibleBox(), zoom: map.getZoom() });
  if (!markers) return;
  const focusedKey = document.activeElement.closest(".pin")?.dataset.key;
  pins.clearLayers();
  for (const marker of markers) pins.addLayer(buildPin(marker));
  if (focusedKey) focusPin(focusedKey);
}

function fitView(bounds, options) {
  isFitting = true;
  map.closePopup().fitBounds(bounds, { ...options, animate: false });
  isFitting = false;
}

// Show the search's `bbox`, or all matches if it has none.
async function renderState() {
  const state = getState();
  const box = state.get("bbox");
  for (const name of ["page", "sort", "sorting"]) state.delete(name);
  if (String(state) === fittedQuery) return;
  fittedQuery = String(state);
  const edges = box?.split(",").map(Number);
  if (edges?.length !== 4 || !edges.every(Number.isFinite)) {
    viewBox = null;
    const markers = await fetchMarkers({ zoom: 0 });
    if (!markers) return;
    const corners = markers.flatMap(({ bbox: [west, south, east, north] }) => [[south, west], [north, east]]);
    if (corners.length) fitView(corners, { padding: [24, 16], maxZoom: MAX_INITIAL_ZOOM });
    else if (map.getZoom() === undefined) fitView([[-60, -180], [70, 180]]);
  } else if (box !== viewBox) {
    viewBox = box;
    // The negative padding absorbs the box's rounding, which would otherwise cost a zoom level.
    fitView(toBounds(edges), { padding: [-2, -2] });
  }
  await renderMarkers();
}

map.on("moveend", () => {
  if (isFitting) return;
  const isFirstMove = !viewBox;
  viewBox = getVisibleBox();
  updateSearch((state) => state.set("bbox", viewBox), { isHistoryEntry: isFirstMove, delayMs: SEARCH_DELAY_MS });
  renderMarkers();
});
document.addEventListener("search:render", renderState);
renderState();
