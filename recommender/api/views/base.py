"""The base class of the generic views."""

from recommender.api.base import VisitorAPIView
from recommender.api.hooks import Hooks
from recommender.api.serializers import ItemSerializers, get_item_serializers
from recommender.catalogues.base import Catalogue


class CatalogueView(VisitorAPIView):
    """A view of one catalogue. `api_urls` passes `catalogue` and `hooks` to `as_view`."""

    catalogue: Catalogue = None  # type: ignore[assignment]
    hooks = Hooks()

    @property
    def serializers(self) -> ItemSerializers:
        return get_item_serializers(self.catalogue.item_name)
