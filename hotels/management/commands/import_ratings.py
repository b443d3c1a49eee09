"""The import_ratings command."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from hotels.catalogue import HOTELS
from hotels.importing.options import ImportOptions
from hotels.importing.ratings import read_hotel_ratings
from hotels.management.database import migrate_if_needed, translate_database_errors
from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    add_rating_file_arguments,
    build_options,
    escape_unencodable_output,
    open_input,
)
from hotels.models import Hotel
from recommender.host import Refusal, import_ratings


class Command(BaseCommand):
    help = "Add or update guests' ratings from a user,hotel,rating file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_rating_file_arguments(parser)
        add_import_options(
            parser,
            ["rating_scale", "id_prefix"],
            id_prefix="The one that the hotels were imported with.",
        )
        parser.add_argument(
            "--replace", action="store_true", help="Delete all ratings imported before."
        )
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        escape_unencodable_output()
        migrate_if_needed()
        keys = {
            external_id: str(pk)
            for external_id, pk in Hotel.objects.values_list("external_id", "pk")
        }
        with open_input(arguments["file"]) as file:
            rating_file = read_hotel_ratings(file, build_options(ImportOptions, arguments), keys)
        if not arguments["dry_run"]:
            try:
                with translate_database_errors():
                    import_ratings(HOTELS, rating_file.ratings, replace=arguments["replace"])
            except Refusal as error:
                raise CommandError(f"Nothing was written. {error}") from error
        user_count, hotel_count = (len(set(ids)) for ids in zip(*rating_file.ratings, strict=True))
        summary = (
            f"{'Would import' if arguments['dry_run'] else 'Imported'} "
            f"{len(rating_file.ratings):,} ratings by {user_count:,} users of {hotel_count:,} "
            "hotels. The user_knn, item_knn, factors and hybrid "
            "strategies learn from them at the next fit, which fit_population runs now."
        )
        self.stdout.write("\n".join([*rating_file.notes, summary]))
