"""The tables of a sweep and of a reader study, as in Kadrmas et al. (2009). This module is free of Qt."""

from collections.abc import Sequence

import numpy as np

from petgui.figures.tables import Cell, ResultTable, number_cell, p_cell
from petgui.model.randomness import CASES, generator
from petgui.observers.analysis import SIMULATED, U_STATISTICS, Analysis
from petgui.observers.lroc import CaseResampling, Readings
from petgui.observers.multireader import Estimate, Test
from petgui.study.reader_study import TRAININGS, ReaderStudy
from petgui.study.scoring import SweepResult

PAPER_ITERATION = 6
_SAMPLES = 10_000


def _spread(value: float, sd: float | None) -> Cell:
    return Cell(f"{value:.3f}" + (f" ± {sd:.3f}" if sd is not None else ""), float(value), sd=sd)


def _interval(low: float | None, high: float | None) -> list[Cell]:
    return [number_cell(low, 3), number_cell(high, 3)]


def _sd(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def counts_table(result: SweepResult) -> ResultTable:
    rows, counts = [], result.sweep.record.counts
    for level in sorted({member.level for member, _ in counts}):
        prompts, randoms, scatter = np.transpose([totals for member, totals in counts if member.level == level])
        trues = prompts - randoms - scatter
        columns = scatter / (trues + scatter), randoms / trues
        millions, sd = prompts.mean() / 1e6, _sd(prompts / 1e6)
        total = Cell(f"{millions:.4g}" + (f" ± {sd:.2g}" if sd else ""), float(millions), sd=sd)
        rows.append([Cell(f"Scan {level}"), total, *(_spread(each.mean(), _sd(each)) for each in columns)])
    headings = ["", "Prompts (millions)", "Scatter / (trues + scatter)", "Randoms / trues"]
    footnote = "Mean ± SD over the scans of each level. Scatter and randoms are as the corrections estimated them."
    return ResultTable("table-2", "Table II. Count levels", "What went into the images.", headings, rows, footnote)


def observer_words(result: SweepResult) -> str:
    observer, tests = result.observer, int(result.is_test.sum()) // 2
    name = (
        f"CNPW, training method {observer.training.upper()}"
        if observer.observer == "cnpw"
        else "CHO at the known place"
    )
    found = f", found within {observer.radius_voxels:g} voxels" * (observer.observer == "cnpw")
    sites = len(np.unique(result.cases.site[result.is_test]))
    return f"{name}{found}; {tests} cases with a lesion at {sites} sites, and {tests} without."


def _errors_words(result: SweepResult) -> str:
    return f"± is the SD of {result.observer.samples:,} resamplings of the {result.observer.errors_by}s."


def best_table(result: SweepResult) -> ResultTable:
    record, rows, is_known = result.sweep.record, [], result.observer.observer == "cho"
    has_paper_row = record.origin == "paper" and PAPER_ITERATION in record.iterations
    for scheme, title in enumerate(result.titles):
        fixed = [result.best(scheme, record.iterations.index(PAPER_ITERATION))] if has_paper_row else []
        for number, point in enumerate(dict.fromkeys([result.best(scheme), *fixed])):
            found = result.figures_at(point)
            second = number_cell(found["d_prime"], 2) if is_known else _spread(found["p_loc"], found["p_loc_sd"])
            settings = number_cell(found["iterations"], 0), number_cell(found["filter_sd_voxels"], 1)
            rows.append([Cell("" if number else title), *settings, second, _spread(found["a_lroc"], found["sd"])])
    leader = max(result.best_points(), key=result.area)
    return ResultTable(
        "table-3",
        "Table III. Each scheme at its best",
        f"The highest {result.area_name} is that of {result.describe(leader)}.",
        ["", "Iterations", "Filter SD (voxels)", "d′" if is_known else "Fraction found", result.area_name],
        rows,
        f"{observer_words(result)} {_errors_words(result)} The best of many settings is chosen on these same cases, "
        "so it reads a little high." + f" A second row is the best at {PAPER_ITERATION} iterations." * has_paper_row,
    )


def differences_table(result: SweepResult) -> ResultTable:
    best, rows = result.best_points(), []
    for a in best:
        for b in best[a[0] + 1 :]:
            gap = result.difference(b, a)
            name = Cell(f"{result.titles[b[0]]} − {result.titles[a[0]]}")
            rows.append([name, _spread(gap["value"], gap["sd"]), *_interval(gap["low"], gap["high"])])
    meaning = "An interval that leaves out 0 is a difference beyond the luck of these cases."
    headings, footnote = (
        ["", result.area_name, "95% from", "to"],
        f"Paired, each scheme at its best. {_errors_words(result)}",
    )
    return ResultTable("differences", "Differences between schemes", meaning, headings, rows, footnote)


def sweep_tables(result: SweepResult) -> list[ResultTable]:
    return [table for table in (best_table(result), differences_table(result), counts_table(result)) if table.rows]


def training_table(readers: ReaderStudy) -> ResultTable:
    record, rows = readers.record, []
    for scheme, title in enumerate(record.schemes):
        for name in TRAININGS:
            readings, ratings = (
                readers.model_readings(scheme, name),
                [record.model[scheme][each].rating for each in ("i", name)],
            )
            figures = (
                number_cell(readings.p_loc, 3),
                number_cell(readings.a_lroc, 3),
                number_cell(float(np.corrcoef(np.array(ratings))[0, 1]), 4),
            )
            rows.append([Cell(title * (name == "i")), Cell(name.upper()), *figures])
    return ResultTable(
        "training-methods",
        "The CNPW's three methods of training",
        "Whether the model's results depend on the images from which its template is made.",
        ["", "Method", "Fraction found", "LROC area", "Correlation with I"],
        rows,
        f"On the {len(record.test)} test images of the reader study. I trains on all lesion images, II on all "
        "but the one "
        f"under test, and III on the readers' {len(record.training) // 2} training lesions.",
    )


def _test_row(name: str, test: Test | None) -> list[list[Cell]]:
    if test is None:
        return []
    ddf = Cell("∞") if test.ddf is None else number_cell(test.ddf, 1)
    return [[Cell(name), number_cell(test.statistic, 3), number_cell(test.df, 0), ddf, p_cell(test.p, False)]]


def _estimate_row(name: str, estimate: Estimate) -> list[Cell]:
    return [
        Cell(name),
        number_cell(estimate.value, 3),
        *_interval(estimate.low, estimate.high),
        p_cell(estimate.p, False),
    ]


def _verdict(analysis: Analysis) -> str:
    test, who = (
        (analysis.test, "readers and cases in general") if analysis.test else (analysis.fixed_readers, "this reader")
    )
    if test is None:
        return ""
    return (
        f"{'The modalities differ' if test.p < 0.05 else 'No difference between the modalities is shown'} "
        f"for {who} (p = {test.p:.2g})."
    )


def analysis_tables(analysis: Analysis) -> list[ResultTable]:
    ratings, settings, area = analysis.ratings, analysis.settings, analysis.ratings.figure_name
    names, label = ratings.modalities, f" {SIMULATED}" * ratings.is_simulated
    figures = ({} if ratings.is_found is None else {"p_loc": "Fraction found"}) | {"a_lroc": area}
    values = {key: [row[np.isfinite(row)] for row in analysis.by_reader(key)] for key in figures}
    means = {
        "p_loc": [row.mean() for row in values.get("p_loc", [])],
        "a_lroc": [each.value for each in analysis.modalities],
    }
    size = (
        f"{len(ratings.readers)} readers, {ratings.is_present.sum()} cases with a lesion and "
        f"{(~ratings.is_present).sum()} without."
    )
    method = "U-statistics" if settings.method == U_STATISTICS else f"Obuchowski-Rockette-Hillis ({settings.method})"
    pairs = {(a, b): f"{names[a]} − {names[b]}" for a, b in analysis.differences}
    tables = [
        ResultTable(
            "table-4",
            "Table IV. The readers' results",
            _verdict(analysis) or "The mean over readers.",
            ["", *figures.values(), "95% from", "to"],
            [
                [
                    Cell(name),
                    *(_spread(means[key][n], _sd(values[key][n])) for key in figures),
                    *_interval(each.low, each.high),
                ]
                for n, (name, each) in enumerate(zip(names, analysis.modalities, strict=True))
            ],
            f"{size} ± is the SD between readers. The interval of the area is by {method}.{label}",
        ),
        ResultTable(
            "tests",
            "Do the modalities differ?",
            "The first row speaks of new readers on new cases. The ANOVA speaks only of these very cases.",
            ["", "F", "df", "ddf", "p"],
            _test_row("Readers and cases random", analysis.test)
            + _test_row("Readers fixed", analysis.fixed_readers)
            + _test_row("Cases fixed (the paper's ANOVA)", analysis.anova),
            f"By {method}.{label}",
        ),
        ResultTable(
            "pairs",
            "Differences between modalities",
            f"In {area}.",
            ["", "Difference", "95% from", "to", "p", *["Tukey's p"] * bool(analysis.tukey)],
            [
                _estimate_row(pairs[pair], each) + ([p_cell(analysis.tukey[pair].p, False)] if analysis.tukey else [])
                for pair, each in analysis.differences.items()
            ],
            "Intervals and p are not adjusted for the number of pairs."
            + " Tukey's p is, but takes the cases as fixed." * bool(analysis.tukey)
            + label,
        ),
        ResultTable(
            "over-model",
            f"The readers' gain over reader {settings.model_reader}",
            f"In {area}, with readers and cases random.",
            ["", "Difference", "95% from", "to", "p"],
            list(map(_estimate_row, names, analysis.over_model, strict=False)),
            label.strip(),
        ),
        ResultTable(
            "sample-size",
            "Size of a planned study",
            f"To show a difference of {settings.difference:g} between two modalities, with this study as the pilot.",
            ["Readers", f"Cases for {settings.power:.0%} power", f"Power with {len(ratings.cases)} cases"],
            [
                [
                    Cell(str(count)),
                    Cell("out of reach") if cases is None else number_cell(cases, 0),
                    number_cell(power, 2),
                ]
                for count, (cases, power) in analysis.sizes.items()
            ],
            f"At a level of 5%, with the same share of lesions. A small pilot makes these rough.{label}",
        ),
        ResultTable(
            "by-reader",
            "Each reader",
            f"The {area}.",
            ["", *names],
            [
                [Cell(reader), *(number_cell(None if np.isnan(value) else float(value), 3) for value in column)]
                for reader, column in zip(ratings.readers, analysis.by_reader("a_lroc").T, strict=True)
            ],
            label.strip(),
        ),
    ]
    return [table for table in tables if table.rows]


def beside_model(readers: ReaderStudy, analysis: Analysis) -> list[dict[str, tuple[float, float]]]:
    """By scheme: the model's and the readers' mean figures, each with its SD over resamplings of the cases."""
    half, found = np.arange(len(readers.record.test) // 2), []
    resampling = CaseResampling(half, half, _SAMPLES, generator(readers.record.settings.seed, CASES, 2))

    def mean(key: str, readings: Sequence[Readings]) -> tuple[float, float]:
        samples = np.mean([getattr(resampling, key)(each) for each in readings], axis=0)
        return float(np.mean([getattr(each, key) for each in readings])), float(samples.std(ddof=1))

    for scheme, people in enumerate(analysis.readings):
        groups = {"model": [readers.model_readings(scheme, "iii")], "readers": list(filter(None, people))}
        found.append({f"{who} {key}": mean(key, own) for who, own in groups.items() for key in ("p_loc", "a_lroc")})
    return found


def model_table(readers: ReaderStudy, analysis: Analysis) -> ResultTable:
    return ResultTable(
        "table-5",
        "Table V. The model beside the readers",
        "Whether the CNPW ranks the settings as the readers do.",
        ["", "CNPW found", "CNPW area", "Readers found", "Readers area"],
        [
            [Cell(title), *(_spread(*each) for each in row.values())]
            for title, row in zip(readers.record.schemes, beside_model(readers, analysis), strict=True)
        ],
        f"On the same test images, the CNPW trained on the readers' training lesions. ± is the SD of {_SAMPLES:,} "
        f"resamplings of the cases.{f' {SIMULATED}' * analysis.ratings.is_simulated}",
    )
