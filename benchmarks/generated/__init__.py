"""The generated data that `benchmarks.large` writes."""

import numpy as np
from django.db import connection

from benchmarks.generated.cities import write_cities
from benchmarks.generated.visitors import write_visitors
from benchmarks.generated.writing import bulk_loading
from hotels.models import Destination, Hotel
from recommender.learning.posteriors import update_posterior
from recommender.models import Constraint, Event, Posterior, Slate, Visitor

POSTERIOR_COUNT = 50
"""The newest visitors get a posterior from the real pipeline. The others have none stored."""


class NotEmptyError(Exception):
    pass


def fill_database(
    hotel_count: int, visitor_count: int, event_count: int, seed: int
) -> dict[str, int]:
    """Fill an empty database, and return the row count of each model."""
    if Destination.objects.exists() or Visitor.objects.exists():
        raise NotEmptyError("This database has data. Use an empty one.")
    rng = np.random.default_rng(seed)
    with bulk_loading():
        write_visitors(write_cities(hotel_count, rng), visitor_count, event_count, rng)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Autovacuum would have, by the time a site had grown this large.
            cursor.execute("VACUUM ANALYZE")
    newest_ids = list(
        Visitor.objects.order_by("-pk").values_list("pk", flat=True)[:POSTERIOR_COUNT]
    )
    Visitor.objects.filter(pk__in=newest_ids).update(processed_revision=0)
    for visitor_id in newest_ids:
        update_posterior(visitor_id)
    models = Destination, Hotel, Visitor, Slate, Event, Constraint, Posterior
    return {str(model._meta.verbose_name_plural): model.objects.count() for model in models}
