"""The signal receivers that invalidate the name index."""

from typing import Any

from django.db.models.signals import post_delete, post_save

from hotels.models import Alias, Destination, Landmark, NamesVersion
from hotels.signals import hotels_changed


def connect_receivers() -> None:
    hotels_changed.connect(invalidate_names)
    for model in Alias, Landmark:
        for signal in post_save, post_delete:
            signal.connect(NamesVersion.advance, sender=model)


def invalidate_names(quotes_only: bool = False, names_changed: bool = True, **_: Any) -> None:
    """Receive `hotels_changed`, and advance the names' version unless no name changed."""
    if names_changed and not quotes_only:
        # An import deletes the generated destinations in SQL, which does not cascade. The foreign
        # keys are deferred, so their dependents can be deleted here, before the commit.
        for model in Alias, Landmark:
            model.objects.exclude(destination__in=Destination.objects.all()).delete()
        NamesVersion.advance()
