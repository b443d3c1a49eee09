"""The base class with which a host describes its items. Only their keys are stored, as strings."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model, QuerySet

from recommender.catalogues.model_fields import read_rows
from recommender.conf import get_config, resolve_strategy_name
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.overrides import Quotes
from recommender.engine.features.types import Feature
from recommender.engine.strategies.base import Strategy
from recommender.exceptions import Refusal
from recommender.models import CatalogueState

Row = Mapping[str, Any]


class Catalogue:
    """A host's items. Set `model` and `features`; override methods for scopes, filters and JSON."""

    name: str = ""
    """The key under which history is stored. Defaults to the model's name in lower case."""
    model: type[Model]
    features: Sequence[Feature]
    item_name = "item"
    """The API's field name for one item."""
    strategy: str | type[Strategy] | None = None
    """A name, class or dotted path that overrides the `STRATEGY` setting."""
    api = False
    """Whether `recommender.urls` mounts the REST endpoints, which publish `describe`'s output."""
    is_auxiliary = False
    """Whether commands ignore it when they choose the default for `--catalogue`."""
    pick_attribute = "pick"
    """The attribute of a ranked instance that holds its `Pick`."""
    placeholder_values: Mapping[str, float] = {}
    """The number that `rows` gives a feature whose value is unknown. The admin hides it."""
    cache_max_age: float | None = 60
    """Seconds until a process revalidates its cached items. None relies on `changed` alone."""
    invalidate_on_save = True
    """Whether saves and deletes invalidate all scopes. Disable it to call `changed` yourself."""

    @property
    def strategy_name(self) -> str:
        return (
            get_config().STRATEGY if self.strategy is None else resolve_strategy_name(self.strategy)
        )

    @property
    def has_model(self) -> bool:
        model: object = getattr(self, "model", None)
        return isinstance(model, type) and issubclass(model, Model) and not model._meta.abstract

    @property
    def has_features(self) -> bool:
        features: object = getattr(self, "features", None)
        return isinstance(features, list | tuple) and all(
            isinstance(feature, Feature) for feature in features
        )

    @property
    def has_scopes(self) -> bool:
        subclass = type(self)
        return (subclass.scope_of, subclass.scopes_of) != (Catalogue.scope_of, Catalogue.scopes_of)

    def get_features(self) -> Sequence[Feature]:
        """Return `features` and any that are declared at run time. Call `changed` if they change.

        Stored slates name features, so a feature must not be removed or change its type.
        """
        return self.features

    def queryset(self, scope: str) -> QuerySet[Any]:
        """Return the items that may be shown in `scope`. Raise Refusal for an unknown scope."""
        return self.model._default_manager.all()

    def rows(self, scope: str) -> Iterable[Row]:
        """Return each item's "key" and feature values in `scope`, in a stable order.

        A row may also have a "text", and a "locality", for the `Search` fields of those names.
        """
        return read_rows(self.queryset(scope), self.get_features())

    def all_keys(self) -> Iterable[str]:
        """Return the keys of all items in all scopes, for the dashboard's coverage metric."""
        if self.has_scopes:
            return map(str, self.model._default_manager.values_list("pk", flat=True).iterator())
        return (str(row["key"]) for row in self.rows(""))

    def rows_of(self, keys: Sequence[str]) -> Iterable[Row]:
        """Return the rows of the known `keys`, in any order.

        The default reads their whole scopes. Override it if there are many scopes, or if they
        have different currencies. Then give prices in a common currency, and as "price_factor",
        the value in it of one unit of the item's own currency.
        """
        key_set = set(keys)
        for scope in dict.fromkeys(self.scopes_of(keys).values()):
            for row in self.rows(scope):
                if (key := str(row["key"])) in key_set:
                    key_set.remove(key)
                    yield row

    def keys_of_external_ids(self, ids: Sequence[str]) -> Mapping[str, str]:
        """Map the ids of event logs and the server API to keys. An unknown id may be omitted."""
        return {external_id: external_id for external_id in ids}

    def external_ids_of(self, keys: Sequence[str]) -> Mapping[str, str]:
        """Map keys to the ids of event logs and the server API. An unknown key may be omitted."""
        return {key: key for key in keys}

    def wider_rows(self, scope: str) -> Iterable[Row]:
        """Return reference rows by which the features of a small `scope` are scaled."""
        return []

    def scope_of(self, key: str) -> str | None:
        """Return the scope of the item `key`, or None if there is no such item."""
        return ""

    def scopes_of(self, keys: Sequence[str]) -> Mapping[str, str]:
        """Map each known key to its scope. Override it if `scope_of` runs a query."""
        return {key: scope for key in keys if (scope := self.scope_of(key)) is not None}

    def wider_scopes(self, scopes: Collection[str]) -> Mapping[str, str]:
        """Map each of `scopes` that shares a parent scope, such as a region, to that parent."""
        return {}

    def scopes_holding(self, key: str) -> Mapping[str, str]:
        """Map the scopes that contain `key` to their display names, innermost first."""
        return {scope: scope} if (scope := self.scope_of(key)) else {}

    def parse_search(self, data: Mapping[str, Any]) -> Search:
        """Parse the filters of `POST slates/`. Raise Refusal or ValidationError if invalid."""
        if data and type(self).parse_search is Catalogue.parse_search:
            raise Refusal(min(data), "unknown", "This catalogue has no filters.")
        return Search()

    def describe(self, keys: Sequence[str]) -> Mapping[str, Any]:
        """Return the API's JSON for each key. An omitted key is omitted from the response."""
        return {key: {"id": key} for key in keys}

    def title(self, key: str, item: Any) -> str:
        """Return an item's display name, given its description from `describe`."""
        return str(item.get("name") or item.get("title") or f"{self.item_name} {key}")

    def labels(self, scope: str) -> Mapping[str, str]:
        """Map feature names to admin labels with units in `scope`, such as "Price (EUR)"."""
        return {}

    def url(self, item: Any) -> str:
        """Return the URL to which a click on the model instance `item` redirects."""
        if not hasattr(item, "get_absolute_url"):
            raise ImproperlyConfigured(
                f"Give {type(item).__name__} a `get_absolute_url`, or its catalogue a `url`."
            )
        return str(item.get_absolute_url())

    def quotes(self, scope: str, occasion: Mapping[str, str]) -> Quotes:
        """Return the feature and availability overrides for `occasion`. The result is cached."""
        return {}

    def describe_on(self, occasion: Mapping[str, str], item: Any, numbers: Row) -> Any:
        """Return a copy of the description `item` with the Number values of `occasion`."""
        return item

    def changed(
        self, *, scopes: Collection[str] | None = None, quotes_only: bool = False, **_: Any
    ) -> None:
        """Invalidate the items in every process. Call it after writes that send no signal.

        `scopes` limits it to those scopes: list all that held or now hold a changed item. With
        `quotes_only`, their items stay cached, and only their `quotes` are read again.
        """
        if scopes is None or scopes:
            CatalogueState.advance_items(self.name, scopes, overrides_only=quotes_only)
