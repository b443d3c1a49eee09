"""The evaluate_ratings command."""

import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from hotels.importing.options import ImportOptions
from hotels.importing.ratings import read_raw_ratings
from hotels.management.options import add_rating_file_arguments, build_options, open_input
from recommender.evaluation.cross_validation import FOLD_COUNT, build_rating_matrix, cross_validate


class Command(BaseCommand):
    help = "Cross-validate the rating predictors on a user,item,rating file. It uses no database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_rating_file_arguments(parser)
        parser.add_argument("--json", action="store_true", help="Print one line of JSON.")

    def handle(self, *args: Any, **arguments: Any) -> None:
        with open_input(arguments["file"]) as file:
            rating_file = read_raw_ratings(file, build_options(ImportOptions, arguments))
        if len(rating_file.ratings) < FOLD_COUNT:
            raise CommandError(f"{FOLD_COUNT} folds need at least {FOLD_COUNT} ratings.")
        for note in rating_file.notes:
            self.stderr.write(note, str)
        ratings = build_rating_matrix(rating_file.ratings)
        errors = cross_validate(ratings)
        if arguments["json"]:
            self.stdout.write(json.dumps(errors))
            return
        (user_count, item_count), (min_rating, max_rating) = ratings.shape, ratings.scale
        self.stdout.write(
            f"{len(ratings):,} ratings from {min_rating:g} to {max_rating:g}, "
            f"by {user_count:,} users of {item_count:,} items, in {FOLD_COUNT} folds.\n\n"
            f"{'':12}{'RMSE':>9}{'MAE':>9}"
        )
        for name, error in errors.items():
            self.stdout.write(f"{name:12}{error['rmse']:9.4f}{error['mae']:9.4f}")
