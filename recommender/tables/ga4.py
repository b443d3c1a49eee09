"""Conversion of a Google Analytics 4 BigQuery export, flattened to one row for each item."""

from collections.abc import Callable, Sequence

from recommender.tables.cells import Cell, is_missing, to_text
from recommender.tables.event_cells import NOT_SET
from recommender.tables.event_records import IMPRESSION

EVENT_TYPES = {
    "view_item_list": IMPRESSION,
    "select_item": "click",
    "view_item": "view",
    "add_to_wishlist": "save",
    "begin_checkout": "book_click",
    "purchase": "booking",
}
ITEM_FIELDS = [
    *("item_id", "item_list_id", "item_list_name", "item_list_index"),
    *("price", "item_revenue", "item_revenue_in_usd"),
]
FIELD_BY_HEADER = (
    {name: name for name in ("event_name", "event_timestamp", "user_id", "user_pseudo_id")}
    | {f"{prefix}{name}": name for prefix in ("", "items.") for name in ITEM_FIELDS}
    | {f"{prefix}transaction_id": "transaction_id" for prefix in ("", "ecommerce.")}
    | {"currency": "currency"}
)
"""`currency` is an entry of `event_params`, which the flattening query must select."""
REQUIRED_FIELDS = "event_name", "event_timestamp", "item_id"


def convert_columns(load_cells: Callable[[str], list[Cell]]) -> dict[str, list[Cell]]:
    """Return an event log's columns. The type is None for an event name that is not imported."""
    names = load_cells("event_name")
    type_by_name = {name: EVENT_TYPES.get(str(name).strip()) for name in set(names)}
    types: list[Cell] = [type_by_name[name] for name in names]
    items = load_cells("item_id")
    revenues = zip(
        load_cells("item_revenue"),
        load_cells("currency"),
        load_cells("item_revenue_in_usd"),
        strict=True,
    )
    amounts = [
        _select_amount(*cells) if event_type == "booking" else (None, None)
        for event_type, cells in zip(types, revenues, strict=True)
    ]
    return {
        "user": _coalesce(load_cells("user_id"), load_cells("user_pseudo_id")),
        "time": load_cells("event_timestamp"),
        "type": types,
        "item": items,
        "list": _coalesce(load_cells("item_list_id"), load_cells("item_list_name")),
        "position": load_cells("item_list_index"),
        # Tags often send 0 for an unknown price.
        "price": [
            price if event_type == IMPRESSION and str(price).strip("0.") else None
            for event_type, price in zip(types, load_cells("price"), strict=True)
        ],
        "value": [value for value, _ in amounts],
        "currency": [currency for _, currency in amounts],
        # A reloaded confirmation page repeats its purchase.
        "id": [
            f"{to_text(reference)}:{item}"
            if event_type == "booking" and _is_set(reference)
            else None
            for event_type, reference, item in zip(
                types, load_cells("transaction_id"), items, strict=True
            )
        ],
    }


def _select_amount(revenue: Cell, currency: Cell, usd_revenue: Cell) -> tuple[Cell, Cell]:
    if not (_is_set(revenue) and _is_set(currency)) and _is_set(usd_revenue):
        return usd_revenue, "USD"
    return revenue, currency


def _is_set(cell: Cell) -> bool:
    return bool(cell) and cell != NOT_SET and not is_missing(cell)


def _coalesce(preferred_cells: Sequence[Cell], default_cells: Sequence[Cell]) -> list[Cell]:
    return [
        cell if _is_set(cell) else default
        for cell, default in zip(preferred_cells, default_cells, strict=True)
    ]
