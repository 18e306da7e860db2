"""Comparisons as tables, numbered as in Lartizien et al. (2010). This module is free of Qt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from petgui.analysis.agreement import NOISE_ALLOWANCE, STATISTICS, Error
from petgui.analysis.significance import LEVEL, Outcome
from petgui.study.comparison import TARGETS_PERCENT, Comparison

_MISSING = "n/a"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    is_marked: bool = False  # as equivalent
    sd: float | None = None  # which its text shows after a ±


@dataclass(frozen=True)
class ResultTable:
    key: str  # fit for a file's name
    title: str
    meaning: str  # one plain sentence
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footnote: str = ""


def number_cell(value: float | None, decimals: int, is_marked: bool = False) -> Cell:
    if value is None:
        return Cell(_MISSING)
    return Cell(
        f"{round(value, decimals) + 0.0:.{decimals}f}" if abs(value) < 1e7 else f"{value:.1e}", value, is_marked
    )


def p_cell(value: float | None, marks_equivalent: bool = True) -> Cell:
    if value is None:
        return Cell(_MISSING)
    return Cell("< 0.0001" if value < 1e-4 else f"{value:.2g}", value, marks_equivalent and value > LEVEL)


def _name(comparison: Comparison) -> str:
    return comparison.runs[0].record.role.group or str(comparison.runs[0].record.settings["method"]).upper()


def _where(comparisons: Sequence[Comparison]) -> str:
    first, references = comparisons[0], dict.fromkeys(each.labels[0] for each in comparisons)
    voxels = " and ".join(dict.fromkeys(f"{each.voxels:,}" for each in comparisons))
    pooling = "planes pooled" if first.pools_planes else "each plane by itself"
    return f"Reference: {', '.join(references)}. Region: {first.region.name}, {voxels} voxels, {pooling}."


def _best(comparisons: Sequence[Comparison], size: Callable[[dict[str, Error]], float]) -> str:
    if len(comparisons[0].errors) == 1 and len(comparisons) == 1:
        return ""
    best = [min(zip(map(size, each.errors), each.labels[1:], strict=True))[1] for each in comparisons]
    named = [
        label + f" for {_name(each)}" * (len(comparisons) > 1) for label, each in zip(best, comparisons, strict=True)
    ]
    return f"; nearest is {' and '.join(named)}"


def _by_run(
    comparisons: Sequence[Comparison], cell: Callable[[dict[str, Error]], Cell]
) -> tuple[list[str], list[list[Cell]]]:
    labels = list(dict.fromkeys(label for each in comparisons for label in each.labels[1:]))
    found = [dict(zip(each.labels[1:], map(cell, each.errors), strict=True)) for each in comparisons]
    return ["", *labels], [
        [Cell(_name(each)), *(cells.get(label, Cell("")) for label in labels)]
        for each, cells in zip(comparisons, found, strict=True)
    ]


def _bias_table(comparisons: Sequence[Comparison], statistic: str) -> ResultTable:
    number, numeral = (1, "I") if statistic == "mean" else (4, "IV")
    return ResultTable(
        f"table-{number}",
        f"Table {numeral}. Bias of the {statistic} image (%)",
        f"How far each run's {statistic} lies above or below the reference's, on average over the region"
        f"{_best(comparisons, lambda errors: abs(errors[statistic].bias_percent))}.",
        *_by_run(
            comparisons, lambda errors: number_cell(errors[statistic].bias_percent, 2, errors[statistic].is_unbiased)
        ),
        f"Bold: within two standard errors of zero. {_where(comparisons)}",
    )


def _rms_table(comparisons: Sequence[Comparison], statistic: str) -> ResultTable:
    number, numeral = (2, "II") if statistic == "mean" else (5, "V")
    headings, rows = _by_run(
        comparisons, lambda errors: number_cell(errors[statistic].rms_percent, 1, errors[statistic].is_only_noise)
    )
    return ResultTable(
        f"table-{number}",
        f"Table {numeral}. Rms error of the {statistic} image (%)",
        f"How far off each run's {statistic} is in a typical voxel"
        f"{_best(comparisons, lambda errors: errors[statistic].rms_percent)}.",
        [*headings, "Floor"],
        [[*row, _floor(each, statistic)] for row, each in zip(rows, comparisons, strict=True)],
        "Floor: what two independent references of this size would differ by. "
        f"Bold: under {NOISE_ALLOWANCE} times the noise of the replicates. {_where(comparisons)}",
    )


def _floor(comparison: Comparison, statistic: str) -> Cell:
    noise = comparison.floor[statistic]
    return number_cell(noise.rms_percent if noise else None, 1)


def _tested(comparison: Comparison) -> str:
    where = "the region's whole planes" if comparison.tests_whole_planes else "the region"
    return f"{comparison.tests['mean'].samples:,} voxels of {where}" + ", pooled" * comparison.pools_planes


def _rank_table(comparison: Comparison, statistic: str) -> ResultTable:
    ranks, labels = comparison.tests[statistic].friedman, comparison.labels
    is_fbp = "fbp" in comparison.runs[0].record.settings["method"]
    key, title = {
        ("mean", False): ("table-3", "Table III"),
        ("mean", True): ("table-3-fbp", "Table III, for FBP"),
        ("variance", True): ("table-6", "Table VI"),
        ("variance", False): ("table-7", "Table VII"),
    }[statistic, is_fbp]
    alike = [label for number, label in enumerate(labels) if number and ranks.is_equivalent(0, number)]
    rows = [
        [
            Cell(labels[row]),
            *(
                number_cell(float(ranks.rank_sums[row] - ranks.rank_sums[column]), 0, ranks.is_equivalent(row, column))
                if column < row
                else Cell("")
                for column in range(len(labels) - 1)
            ),
        ]
        for row in range(1, len(labels))
    ]
    return ResultTable(
        key,
        f"{title}. Differences of rank sums, {statistic} images by {_name(comparison)}",
        f"Whether one run's {statistic} is higher than another's in more voxels than chance gives: "
        + (f"{', '.join(alike)} cannot be told from {labels[0]}." if alike else f"every run differs from {labels[0]}."),
        ["", *labels[:-1]],
        rows,
        f"Row minus column. Bold: within the smallest significant difference (SSD) of "
        f"{ranks.smallest_difference:.1f}, at p = {LEVEL}. Over {_tested(comparison)}."
        + " Friedman's test finds no difference overall, so single pairs mean little."
        * (ranks.p > LEVEL),
    )


def _overall_tables(comparisons: Sequence[Comparison]) -> list[ResultTable]:
    pairs = [(each, statistic) for each in comparisons for statistic in STATISTICS]
    names = [Cell(f"{_name(each)}, {statistic}") for each, statistic in pairs]
    tests = [each.tests[statistic] for each, statistic in pairs]

    def cells(outcome: Outcome | None) -> list[Cell]:
        return [number_cell(outcome.statistic, 1), p_cell(outcome.p)] if outcome else [Cell(_MISSING)] * 2

    caution = "Neighbouring voxels are not independent, so p is far too small."
    friedman = ResultTable(
        "friedman",
        "Friedman's test",
        "Whether the runs differ at all; W says how much, from 0 (no run tends to be higher) to 1 (always one order).",
        ["", "Voxels", "Chi-square", "p", "Kendall's W", "Floor rms (%)"],
        [
            [
                name,
                number_cell(found.samples, 0),
                number_cell(found.friedman.chi_square, 1),
                p_cell(found.friedman.p),
                number_cell(found.friedman.kendall_w, 4),
                _floor(*pair),
            ]
            for name, found, pair in zip(names, tests, pairs, strict=True)
        ],
        f"Bold: no difference at p = {LEVEL}. {caution} Floor: what two independent references would differ by.",
    )
    spread = ResultTable(
        "spread",
        "Box's M and Brown-Forsythe",
        "Whether the voxel values are spread equally widely in every run's image.",
        ["", "Box's M", "p", "Brown-Forsythe F", "p"],
        [[name, *cells(found.box_m), *cells(found.brown_forsythe)] for name, found in zip(names, tests, strict=True)],
        f"Bold: no difference at p = {LEVEL}. Box's M assumes normal values, and Brown-Forsythe does not. {caution}",
    )
    return [friedman, spread]


def _bin_table(comparison: Comparison, number: int) -> ResultTable:
    rows = []
    for label, run in zip(comparison.labels, comparison.runs, strict=True):
        if not len(run.bin_counts):
            continue
        means, sds = run.bin_counts.mean(axis=0).tolist(), run.bin_counts.std(axis=0, ddof=1).tolist()
        numbers = [(run.record.scans, 0), (run.replicates, 0), (means[0], 0), (sds[0], 0), (means[1], 2), (sds[1], 2)]
        rows.append([Cell(label), *(number_cell(*each) for each in numbers)])
    return ResultTable(
        f"bin-counts-{number}",
        f"Counts in a replicate's sinogram, for {_name(comparison)}",
        "A maximum well above the reference's shows a method that adds new noise on top of one scan's own.",
        ["", "Scans", "Replicates", "Total", "SD", "Maximum bin", "SD"],
        rows,
        "Means and SDs over the replicates, in the sinogram that is reconstructed.",
    )


def _scans_table(comparisons: Sequence[Comparison]) -> ResultTable:
    needed = [(each, each.scans_needed()) for each in comparisons]
    middle = TARGETS_PERCENT[len(TARGETS_PERCENT) // 2]
    answers = [f"{found['variance'][middle]:,}" + f" for {_name(each)}" * (len(needed) > 1) for each, found in needed]
    return ResultTable(
        "scans-needed",
        "Scans that SNP would need",
        f"The scans that SNP needs for a typical voxel's variance to be within {middle}%: {' and '.join(answers)}.",
        ["", *(f"Within {target}%" for target in TARGETS_PERCENT)],
        [
            [Cell(f"{_name(each)}, {statistic}"), *(number_cell(scans, 0) for scans in by_target.values())]
            for each, found in needed
            for statistic, by_target in found.items()
        ],
        "The SNP runs' rms error, without replicate noise, is extrapolated as one over the root of the number of "
        f"scans. {_where(comparisons)}",
    )


def tables_of(comparisons: Sequence[Comparison]) -> list[ResultTable]:
    tables, tested = [], [each for each in comparisons if each.tests]
    with_snp = [each for each in comparisons if each.scans_needed()]
    for statistic in STATISTICS if comparisons else ():
        tables += [_bias_table(comparisons, statistic), _rms_table(comparisons, statistic)]
        tables += sorted((_rank_table(each, statistic) for each in tested), key=lambda table: table.key)
    tables += _overall_tables(tested) if tested else []
    tables += [_scans_table(with_snp)] if with_snp else []
    return tables + [table for number, each in enumerate(comparisons, 1) if (table := _bin_table(each, number)).rows]
