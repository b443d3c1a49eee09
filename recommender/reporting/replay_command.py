"""The base of the `replay` command. A host's subclass can read its items from a file."""

import json
from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from recommender.catalogues.registry import CATALOGUES
from recommender.conf import get_config
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.strategies.registry import STRATEGIES
from recommender.evaluation.choice_log import ChoiceLogError, read_log
from recommender.evaluation.event_conversion import EventConverter
from recommender.evaluation.event_replay import LOGGED_ORDER, replay_events
from recommender.evaluation.metrics import MetricResult
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.replay import replay_log
from recommender.progress import create_progress_bar
from recommender.tables.errors import ImportFileError, InvalidRowsError
from recommender.tables.event_log import read_event_log

METRIC_LABELS = {
    "hit": "Hit rate",
    "mrr": "MRR",
    "ndcg": "NDCG@38",
    "mrr_last": "MRR, each user's last list",
    "mrr_new": "MRR, among items new to the user",
}
type Results = tuple[dict[str, float], Mapping[str, MetricResult]]
"""The figures that have no baseline, and each metric beside the logged order's."""


class ReplayCommand(BaseCommand):
    """Compares a strategy with the logged order, on a choice log or an event log."""

    help = "Measure how well a strategy predicts the clicks in a log, beside the logged order."
    requires_system_checks = []
    catalogue_help = "For an event log: the name of the catalogue that has its items."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("log", type=Path, help="As export_choices or export_events writes.")
        parser.add_argument("--catalogue", help=self.catalogue_help)
        parser.add_argument("--strategy", choices=list(STRATEGIES), help="Default: the site's.")
        parser.add_argument("--json", action="store_true")

    def load_items(self, source: str) -> tuple[ItemIndex, str]:
        """Return the items of `--catalogue`, keyed by external id, and the name of one item."""
        if (catalogue := CATALOGUES.get(source)) is None:
            raise CommandError(f"There is no catalogue {source!r}. Use {', '.join(CATALOGUES)}.")
        keys, features = list(catalogue.all_keys()), catalogue.get_features()
        ids = catalogue.external_ids_of(keys)
        rows = ({**row, "key": ids[str(row["key"])]} for row in catalogue.rows_of(keys))
        return ItemIndex(features, Items.from_rows(features, rows)), catalogue.item_name

    def handle(self, *args: Any, **options: Any) -> None:
        path, name = options["log"], options["strategy"] or get_config().STRATEGY
        if name not in STRATEGIES:
            raise CommandError(f"There is no strategy {name!r}. Use {', '.join(STRATEGIES)}.")
        try:
            if options["catalogue"]:
                totals, metrics = self._replay_events(path, options["catalogue"], name)
            else:
                totals, metrics = self._replay_choices(path, name)
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise CommandError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
        except (ChoiceLogError, ImportFileError) as error:
            hint = "" if options["catalogue"] else "\nAn event log needs --catalogue."
            raise CommandError(f"{path}: {error}{hint}") from error
        if options["json"]:
            self.stdout.write(json.dumps(_build_json(totals, metrics)))
            return
        unit = "lists" if options["catalogue"] else "clicks"
        loss = f", log loss {totals['log_loss']:.3f}" if "log_loss" in totals else ""
        self.stdout.write(f"{name} on {totals['n']:,} {unit}{loss}")
        for metric, (value, difference, _) in metrics.items():
            self.stdout.write(
                f"{METRIC_LABELS[metric]}: {value.mean:.3f}, "
                f"logged order {value.mean - difference.mean:.3f}, "
                f"difference {difference.mean:+.3f} ± {difference.standard_error:.3f}"
            )

    def _replay_choices(self, path: Path, name: str) -> Results:
        with path.open(encoding="utf-8-sig", newline="") as file:
            log = read_log(file)
        with create_progress_bar(self.stderr, "Replaying", None, "visitors") as progress:
            outcome = replay_log(log, STRATEGIES[name], workers=WorkerPool(on_done=progress.update))
        return {"n": outcome.click_count, "log_loss": outcome.log_loss}, outcome.paired_metrics

    def _replay_events(self, path: Path, source: str, name: str) -> Results:
        item_index, item_name = self.load_items(source)
        converter = EventConverter(item_index)
        with path.open("rb") as file, read_event_log(file, item_name) as log:
            users = [converter.convert_records(records) for _, records in log.iter_users()]
            if log.errors:
                raise InvalidRowsError(log.errors, "Fix or remove them.")
        if unknown_ids := converter.unknown_ids:
            self.stderr.write(
                f"Left out: {len(unknown_ids):,} ids that the catalogue lacks, "
                f"such as {min(unknown_ids)!r}."
            )
        metrics = replay_events(item_index, users, {name: STRATEGIES[name]}).summarise()[name]
        return {"n": metrics["mrr"].list_count}, metrics


def _build_json(totals: dict[str, float], metrics: Mapping[str, MetricResult]) -> dict[str, Any]:
    figures = {name: result.value.mean for name, result in metrics.items()}
    differences = {name: result.difference for name, result in metrics.items()}
    comparisons = {
        LOGGED_ORDER: {name: figures[name] - differences[name].mean for name in metrics},
        "difference": {name: differences[name].mean for name in metrics},
        "standard_error": {name: differences[name].standard_error for name in metrics},
    }
    return _round_values({"n": totals["n"]} | figures | totals) | {
        name: _round_values(values) for name, values in comparisons.items()
    }


def _round_values(values: Mapping[str, float]) -> dict[str, Any]:
    return {name: round(value, 4) for name, value in values.items()}
