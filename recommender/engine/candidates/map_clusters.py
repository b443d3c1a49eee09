"""Clustering of locations into map markers that do not overlap."""

from itertools import product
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import RowIndices
from recommender.engine.candidates.locations import Doubles, Locations

TILE_PIXELS, MAX_ZOOM = 256, 19
MARKER_WIDTH, MARKER_HEIGHT = 72, 40
"""The space of one marker in pixels, and the size of a grid cell."""
MAX_MARKERS, MAX_GRID_CELLS = 400, 2**16
HIGHLIGHT_COUNT = 5
MAX_ROWS_PER_CLUSTER, MAX_LISTED_ROWS = 10, 500


class Cluster(NamedTuple):
    """The items of one marker, which is at the location of the best item of one grid cell."""

    latitude: float
    longitude: float
    size: int
    box: list[float]
    """West, south, east and north of the items."""
    is_highlighted: bool
    """Whether it has one of the `HIGHLIGHT_COUNT` best items."""
    is_divisible: bool
    """Whether a higher zoom level would divide it."""
    rows: list[int]
    """The best rows: several if it is indivisible, one if it is highlighted, and otherwise none."""


def cluster_locations(locations: Locations, ranked_rows: RowIndices, zoom: int) -> list[Cluster]:
    """Return at most `MAX_MARKERS` clusters that partition the located `ranked_rows`, best first.

    `zoom` is a Web Mercator zoom level. It is lowered until the limit holds.
    """
    rows = ranked_rows[locations.known_mask[ranked_rows]]
    if not len(rows):
        return []
    x, y = (axis[rows] for axis in locations.mercator_coordinates)
    anchors, labels, used_zoom = _assign_clusters(x, y, zoom)
    latitudes, longitudes = locations.latitudes[rows], locations.longitudes[rows]
    (west, east), (south, north) = (
        _compute_ranges(values, labels, len(anchors)) for values in (longitudes, latitudes)
    )
    sizes = np.bincount(labels)
    # The degrees that two markers span at `MAX_ZOOM`.
    max_extent = 2 * MARKER_WIDTH * 360 / (TILE_PIXELS * 2**MAX_ZOOM)
    divisible_mask = (np.maximum(east - west, north - south) > max_extent) & (used_zoom < MAX_ZOOM)
    highlighted_labels = set(labels[:HIGHLIGHT_COUNT].tolist())
    listed_rows = _list_best_rows(rows, labels, np.flatnonzero(~divisible_mask), sizes)
    listed_rows = {label: [int(rows[anchors[label]])] for label in highlighted_labels} | listed_rows
    columns = zip(
        latitudes[anchors].tolist(),
        longitudes[anchors].tolist(),
        sizes.tolist(),
        np.column_stack([west, south, east, north]).tolist(),
        [label in highlighted_labels for label in range(len(anchors))],
        divisible_mask.tolist(),
        [listed_rows.get(label, []) for label in range(len(anchors))],
        strict=True,
    )
    return list(map(Cluster._make, columns))


def _assign_clusters(x: Doubles, y: Doubles, zoom: int) -> tuple[RowIndices, RowIndices, int]:
    """Return the index of each cluster's first point, each point's label, and the zoom used.

    The first point of each grid cell starts a cluster, unless it would overlap an earlier one.
    """
    world_pixels = TILE_PIXELS * 2**zoom
    x_scale, y_scale = world_pixels / MARKER_WIDTH, world_pixels / MARKER_HEIGHT
    columns, lines = (x * x_scale).astype(np.intp), (y * y_scale).astype(np.intp)
    first_column, first_line = int(columns.min()), int(lines.min())
    line_count = int(lines.max()) - first_line + 1
    cell_count = (int(columns.max()) - first_column + 1) * line_count
    cells = (columns - first_column) * line_count + (lines - first_line)
    if cell_count > MAX_GRID_CELLS:
        occupied_cells, cells = np.unique(cells, return_inverse=True)
        cell_count = len(occupied_cells)
    first_points = np.full(cell_count, len(cells))
    np.minimum.at(first_points, cells, np.arange(len(cells)))
    first_points = np.sort(first_points[first_points < len(cells)])
    if len(first_points) > MAX_MARKERS:
        return _assign_clusters(x, y, zoom - 1)

    label_by_cell = np.zeros(cell_count, dtype=np.intp)
    anchors, markers = list[int](), dict[tuple[int, int], tuple[float, float, int]]()
    offsets = list(product((-1, 0, 1), repeat=2))
    positions = (x[first_points] * x_scale).tolist(), (y[first_points] * y_scale).tolist()
    for point, left, top in zip(first_points.tolist(), *positions, strict=True):
        column, line = int(left), int(top)
        for column_offset, line_offset in offsets:
            marker = markers.get((column + column_offset, line + line_offset))
            if marker and abs(marker[0] - left) < 1 and abs(marker[1] - top) < 1:
                break
        else:
            marker = markers[column, line] = left, top, len(anchors)
            anchors.append(point)
        label_by_cell[cells[point]] = marker[2]
    return np.array(anchors), label_by_cell[cells], zoom


def _compute_ranges(values: Doubles, labels: RowIndices, count: int) -> tuple[Doubles, Doubles]:
    minima, maxima = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(minima, labels, values)
    np.maximum.at(maxima, labels, values)
    return minima, maxima


def _list_best_rows(
    rows: RowIndices, labels: RowIndices, listed_labels: RowIndices, sizes: RowIndices
) -> dict[int, list[int]]:
    """Return the first rows of each of `listed_labels`, at most `MAX_LISTED_ROWS` in all."""
    limit = MAX_ROWS_PER_CLUSTER
    while np.minimum(sizes[listed_labels], limit).sum() > MAX_LISTED_ROWS:
        limit -= 1
    listed_mask = np.isin(labels, listed_labels, kind="table")
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort(labels[listed_mask].astype(np.int16), kind="stable")
    grouped_rows, start, rows_by_label = rows[listed_mask][order], 0, {}
    for label, size in zip(listed_labels.tolist(), sizes[listed_labels].tolist(), strict=True):
        rows_by_label[label] = grouped_rows[start : start + min(size, limit)].tolist()
        start += size
    return rows_by_label
