"""A self-contained HTML report of a strategy comparison and of the thesis's experiments."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from recommender.evaluation import plots
from recommender.evaluation.comparison import HEADER, ComparisonRun
from recommender.evaluation.metrics import SimulationResults, compute_precision
from recommender.evaluation.thesis_experiments import (
    FIRST_FIVE,
    LAST_FIVE,
    LAST_TEN,
    ThesisExperiments,
    make_top_k_metric,
)

TOP_K_VALUES = (10, 50, 100, 200)
PRECISION_UNIT = "% of shown hotels"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 72rem; margin: auto; padding: 1rem 1rem 3rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccd } p { max-width: 46rem }
.plots { display: grid; gap: 1.5rem;
         grid-template-columns: repeat(auto-fill, minmax(min(21rem, 100%), 1fr)) }
figure { margin: 0 } figcaption { font-weight: 600; font-size: .9rem } img { width: 100% }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: .8rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #dde; text-align: right }
td { white-space: nowrap } th:first-child { text-align: left } tbody th { font-weight: 400 }
"""


def render_report(
    description: str, runs: Sequence[ComparisonRun], experiments: ThesisExperiments
) -> str:
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Simulation report</title><style>{STYLE}</style></head><body>
<h1>Simulation report</h1>
<p>{escape(description)} <strong>These guests are simulated, not real people.</strong>
Bands, bars and ± are one standard error over guests.</p>
{_render_comparison(runs)}{_render_thesis_experiments(experiments)}</body></html>
"""


def _render_comparison(runs: Sequence[ComparisonRun]) -> str:
    by_strategy: dict[str, dict[str, SimulationResults]] = {}
    for run in runs:
        by_strategy.setdefault(run.strategy, {})[run.kind] = run.results
    kinds = list(by_strategy[runs[0].strategy])
    summary_plots = [
        plots.render_bar_plot(
            title,
            unit,
            kinds,
            {
                name: [results_by_kind[kind].summary[metric] for kind in kinds]
                for name, results_by_kind in by_strategy.items()
            },
        )
        for metric, title, unit in [
            ("top200", "top200: among the guest's best 200", PRECISION_UNIT),
            ("found", "found: one of the best 10 in five slates", "% of guests"),
            ("distinct200", "distinct200: different ones of those", "Hotels"),
        ]
    ]
    estimate_by_round = [
        _render_precision_plot(
            f"top200 of {kind} guests",
            {name: results[kind] for name, results in by_strategy.items()},
        )
        for kind in kinds
    ]
    start = "after 600 other guests" if runs[0].warm else "from a cold start"
    return (
        f"<h2>Strategies compared, {start}</h2>"
        + _render_grid(summary_plots + estimate_by_round)
        + _render_table(HEADER, [run.format_cells() for run in runs])
    )


def _render_thesis_experiments(experiments: ThesisExperiments) -> str:
    clusters = {"No clusters": experiments.baseline, "Clusters": experiments.with_clusters}
    samples = {str(count): results for count, results in experiments.by_sample_count.items()}
    search = {"Alone": experiments.baseline, "With a search": experiments.with_search}
    periods = {
        "All 20 rounds": slice(None),
        "The first five rounds": FIRST_FIVE,
        "The last five rounds": LAST_FIVE,
        "The last ten rounds": LAST_TEN,
    }
    precision_plots = [
        plots.render_bar_plot(
            title,
            PRECISION_UNIT,
            [f"Top {k}" for k in TOP_K_VALUES],
            {
                name: [results.estimate(make_top_k_metric(k, rounds)) for k in TOP_K_VALUES]
                for name, results in clusters.items()
            },
        )
        for title, rounds in periods.items()
    ]
    published_table = _render_table(
        ["Measure", "Published", "Here"], experiments.compare_with_published()
    )
    return f"""<h2>The thesis's experiments</h2>
<p>Its method and its kind of guest, on this catalogue. Its own hotels were others, and the
method depends much on the hotels. The clusters come from as many other guests of that kind.</p>
{published_table}
<h3>Error by round, with and without clusters (figures 9 and 13)</h3>
<p>The thesis finds that the error settles after round 5, and falls sooner with clusters. Its MSE
compares sums of features, so errors cancel. The squared distance has no such flaw.</p>
{_render_error_plots(clusters)}
<h3>Shares of the guest's best hotels (figures 10, 11 and 14 to 16)</h3>
{_render_grid(precision_plots)}
<h3>The number of ranking samples (figure 12)</h3>
<p>The thesis finds more error below 50 samples, and little less above.</p>
{_render_error_plots(samples)}
<h3>One of the guest's best 200 in the first slate (figure 17)</h3>
<p>The thesis finds a low error after two rounds.</p>{_render_error_plots(search)}"""


def _render_error_plots(runs: Mapping[str, SimulationResults]) -> str:
    mse = {
        name: results.estimate_by_round(lambda round_result: round_result.mse)
        for name, results in runs.items()
    }
    distance = {
        name: results.estimate_by_round(lambda round_result: round_result.squared_distance)
        for name, results in runs.items()
    }
    return _render_grid(
        [
            plots.render_line_plot("The thesis's MSE", "MSE", mse),
            plots.render_line_plot(
                "From the click to the ideal hotel", "Squared distance", distance
            ),
            _render_precision_plot("top200", runs),
        ]
    )


def _render_precision_plot(title: str, runs: Mapping[str, SimulationResults]) -> str:
    series = {
        name: results.estimate_by_round(lambda round_result: compute_precision([round_result], 200))
        for name, results in runs.items()
    }
    return plots.render_line_plot(title, PRECISION_UNIT, series)


def _render_grid(figures: Iterable[str]) -> str:
    return f'<div class="plots">{"".join(figures)}</div>'


def _render_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in header)
    body = "".join(
        f'<tr><th scope="row">{escape(label)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for label, *cells in rows
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="table" tabindex="0">{table}</div>'
