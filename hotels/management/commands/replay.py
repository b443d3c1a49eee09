"""The `replay` command, which can also read an event log's hotels from a file."""

from pathlib import Path

from django.core.management import CommandError

from hotels.catalogue import HOTELS
from hotels.features import FEATURES
from hotels.importing.in_memory import load_all_items
from recommender.host import ItemIndex, ReplayCommand
from recommender.tables.errors import ImportFileError


class Command(ReplayCommand):
    catalogue_help = (
        'For an event log: a file that import_hotels reads, or "hotels" for the site\'s.'
    )

    def load_items(self, source: str) -> tuple[ItemIndex, str]:
        if source == HOTELS.name:
            return super().load_items(source)
        try:
            return ItemIndex(FEATURES, load_all_items(Path(source))), HOTELS.item_name
        except OSError as error:
            raise CommandError(f"Cannot read {source}: {error.strerror}.") from error
        except ImportFileError as error:
            raise CommandError(f"{source}: {error}") from error
