"""Export of an experiment's stored results as CSV, with a row for each measure."""

import csv
from io import StringIO
from typing import Any

from recommender.engine.statistics.confidence_sequence import Difference, has_sample_ratio_mismatch
from recommender.models import Experiment
from recommender.tables.cells import escape_free_text

COLUMNS = [
    *("experiment", "as_of", "final", "measure", "currency", "arm_a", "arm_b"),
    *("visitors_a", "visitors_b", "total_a", "total_b", "per_visitor_a", "per_visitor_b"),
    *("difference", "low", "high", "cap", "uncapped_total_a", "uncapped_total_b"),
    *("primary", "winner"),
]


def render_results_csv(experiment: Experiment) -> str:
    """Return the CSV text, which has only a header until the experiment has visitors."""
    output = StringIO()
    writer = csv.DictWriter(output, COLUMNS)
    writer.writeheader()
    measures = (experiment.results or {}).get("measures", {})
    for row in (_build_row(experiment, name) for name in Experiment.Metric if name in measures):
        writer.writerow({column: _format_cell(value) for column, value in row.items()})
    return output.getvalue()


def _format_cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_free_text(value)
    return round(value, 6) if isinstance(value, float) else value


def _build_row(experiment: Experiment, metric: str) -> dict[str, Any]:
    results: Any = experiment.results
    measure = results["measures"][metric]
    row = {
        "experiment": experiment.name,
        "as_of": results["as_of"],
        "final": experiment.has_final_results,
        "measure": metric,
        "currency": measure.get("currency"),
        "arm_a": experiment.arm_a,
        "arm_b": experiment.arm_b,
        "cap": measure.get("cap"),
        "primary": metric == experiment.primary_metric,
    }
    for index, arm in enumerate("ab"):
        size, total = results["sizes"][index], measure["totals"][index]
        row[f"visitors_{arm}"], row[f"total_{arm}"] = size, total
        row[f"per_visitor_{arm}"] = total / size if size else None
        row[f"uncapped_total_{arm}"] = measure.get("uncapped_totals", (None, None))[index]
    if stored_difference := measure["differences"][-1]:
        difference = Difference.from_json(stored_difference)
        row |= {"difference": difference.estimate, "low": difference.low, "high": difference.high}
        if row["primary"] and not has_sample_ratio_mismatch(*results["tosses"]):
            row["winner"] = difference.winner
    return row
