"""The clinical answers in words and tables. This module is free of Qt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import groupby
from math import floor, log10
from typing import Any

from petgui import __version__
from petgui.analysis.findings import Findings
from petgui.analysis.measuring import Measurement, Value
from petgui.analysis.nema import PhantomCheck, meets
from petgui.analysis.response import FollowUp
from petgui.analysis.shortening import ShorterScan
from petgui.figures.tables import Cell, ResultTable, number_cell
from petgui.formats.table import Table
from petgui.model.settings import as_text
from petgui.study.results import Answer

_COUNTING_ONLY = "Intervals are 95%, and cover counting noise only."


@dataclass(frozen=True)
class Said:
    title: str
    headlines: list[str]
    tables: list[ResultTable]
    methods: str  # a paragraph to paste
    facts: dict[str, str]  # settings, and what is known of the exam
    notes: list[str]


def _decimals(value: float) -> int:
    return min(max(2 - floor(log10(1.0005 * abs(value))), 0), 9) if value else 2


def value_cell(value: Value) -> Cell:
    if value.value is None:
        return Cell("n/a")
    found, decimals = value.summary(), _decimals(value.value)
    interval = "" if found["low"] is None else f" ({found['low']:.{decimals}f} to {found['high']:.{decimals}f})"
    return Cell(f"{value.value:.{decimals}f}{interval}", value.value, sd=value.sd)


def quantity_name(units: str, quantity: str) -> str:
    if quantity in ("volume_ml", "tlg"):
        return "Volume (ml)" if quantity == "volume_ml" else "TLG" if units == "SUV" else "Mean × volume"
    return f"SUV{quantity}" if units == "SUV" else f"{quantity.capitalize()} ({units.replace('arbitrary', 'a.u.')})"


def exam_facts(found: Findings) -> dict[str, str]:
    numbers = [
        ("Weight", found.weight_kg, "kg"),
        ("Dose", found.dose_mbq, "MBq"),
        ("Uptake time", found.uptake_min, "min"),
        ("Frame", found.frame_s, "s"),
    ]
    return {
        name: "unknown" if value is None else f"{value:.{3 + (value >= 1000)}g} {units}"
        for name, value, units in numbers
    } | found.protocol


def _liver_words(found: Findings) -> str:
    if not (liver := found.liver):
        return ""
    mean = liver.values["mean"]
    lean = f", SULmean {value_cell(mean.scaled(found.lean_share)).text}" if found.lean_share else ""
    name = quantity_name(found.units, "mean")
    return (
        f"Liver ({liver.target.describe()}): {name} {value_cell(mean).text}{lean}; SD between its voxels "
        f"{liver.spread:.3g}."
    )


def lesions_table(found: Findings) -> ResultTable:
    liver = found.liver.values["mean"].value if found.liver else None

    def row(each: Measurement) -> list[Cell]:
        peak, *rest = each.values.values()
        lean = [value_cell(peak.scaled(found.lean_share))] * bool(found.lean_share)
        ratio = [number_cell(peak.value and peak.value / liver, 2)] if liver else []
        return [
            Cell(each.target.name),
            Cell(each.target.describe()),
            value_cell(peak),
            *lean,
            *map(value_cell, rest),
            *ratio,
        ]

    peak, *rest = (quantity_name(found.units, name) for name in ("peak", "max", "mean", "volume_ml", "tlg"))
    return ResultTable(
        "lesions",
        "Lesions",
        _liver_words(found),
        ["", "Region", peak, *["SULpeak"] * bool(found.lean_share), *rest, *["Peak / liver"] * bool(liver)],
        list(map(row, found.lesions)),
        f"{_COUNTING_ONLY} " * bool(found.noise) + "Noise alone raises a maximum, so lead with the peak.",
    )


def lesion_rows(found: Findings, exam: str = "") -> Table:
    """Unrounded, with a row for each region and a column for each number."""
    rows = []
    for each in found.measurements:
        own: dict[str, Any] = {"exam": exam} if exam else {}
        own |= {"name": each.target.name, "region": each.target.describe(), "units": found.units}
        own |= dict(zip(("x_mm", "y_mm", "z_mm"), each.target.centre_mm.tolist(), strict=True))
        for name, parts in each.summary(found.lean_share).items():
            own |= (
                {f"{name}_{part}".removesuffix("_value"): value for part, value in parts.items()}
                if isinstance(parts, dict)
                else {}
            )
        rows.append(own)
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def _measuring_words(found: Findings) -> str:
    scale = "SUV by body weight" if found.units == "SUV" else f"the image's units ({found.units})"
    lean = f", and SUL by the formula of {found.settings.lean_mass.capitalize()}" * bool(found.lean_share)
    smoothing = f" after a Gaussian filter of {as_text(found.settings.filter_mm)} mm FWHM" * any(
        found.settings.filter_mm
    )
    threshold = " A threshold region is what lies above the stated share of its maximum, and is joined to it."
    return (
        f"Values were measured with petgui {__version__} in {scale}{lean}{smoothing}. The peak is the highest "
        "mean of a 1 ml "
        "sphere centred on a voxel of the region, with voxels weighted by their covered fraction."
        + threshold * any(each.target.percent for each in found.measurements)
        + (
            f" Each 95% interval is the value ± t times its SD from counting noise, by {found.noise}; peak, "
            "maximum and "
            "threshold were found anew each time."
        )
        * any(each.values["mean"].sd is not None for each in found.measurements)
    )


@singledispatch
def said(answer: Answer) -> Said:
    raise NotImplementedError


@said.register
def _of_findings(found: Findings) -> Said:
    hottest, name = found.hottest, quantity_name(found.units, "peak")
    lead = (
        [f"{hottest.target.name}: {name} {value_cell(hottest.values['peak']).text}."]
        if hottest
        else [_liver_words(found)]
    )
    tables = [lesions_table(found)] * bool(found.lesions)
    return Said("Lesion values", lead, tables, _measuring_words(found), exam_facts(found), found.notes)


@said.register
def _of_follow_up(found: FollowUp) -> Said:
    scale, (category, reason), settings, rows = found.scale_name, found.percist(), found.settings, []
    for number in range(len(found.baseline.lesions)):
        for quantity in ("peak", "max", "mean", "volume_ml", "tlg"):
            name, before, after, change = found.pairs(quantity)[number]
            if quantity in ("peak", "max", "mean") or found.baseline.lesions[number].target.percent:
                title = quantity_name("SUV", quantity).replace("SUV", scale)
                percents = (
                    number_cell(change.percent if change else None, 1),
                    number_cell(change.noise_percent if change else None, 1),
                )
                rows.append(
                    [Cell(name * (quantity == "peak")), Cell(title), value_cell(before), value_cell(after), *percents]
                )
    facts = exam_facts(found.baseline), exam_facts(found.later)
    livers = [
        each.liver.values["mean"].scaled(share)
        for each, share in zip((found.baseline, found.later), found.shares, strict=True)
        if each.liver
    ]
    exams = [[Cell(key), *(Cell(each.get(key, "unknown")) for each in facts)] for key in facts[0] | facts[1]]
    exams += [[Cell(f"Liver {scale}mean"), *map(value_cell, livers)]] * bool(livers)
    has_noise = bool(found.baseline.noise and found.later.noise)
    return Said(
        "Follow-up",
        [
            *found.sentences(),
            f"PERCIST: {category}; {reason}." if category else f"PERCIST is not assessed, since {reason}.",
        ],
        [
            ResultTable(
                "changes",
                "Changes",
                f"Test-retest variation is {settings.band_words()}.",
                ["", "", "Baseline", "Later", "Change (%)", "Counting noise (±%)"],
                rows,
                f"{_COUNTING_ONLY} Day-to-day variation is wider, and it decides." * has_noise,
            ),
            ResultTable("exams", "The two exams", "", ["", "Baseline", "Later"], exams),
        ],
        f"{_measuring_words(found.baseline)} The exams were linked by {found.link}, and each region was re-centred on "
        f"the peak within {settings.search_mm:g} mm. A change in {scale}peak outside {settings.band_words()} "
        "was taken as "
        f"real.{' Counting noise on a change has the degrees of freedom of Welch.' * has_noise} Response was classed "
        "by PERCIST 1.0, on the hottest lesion of each exam.",
        {"Interval": f"{found.days:.0f} days"} if found.days else {},
        found.notes,
    )


@said.register
def _of_shorter_scan(found: ShorterScan) -> Said:
    settings, has_area, has_lesions = (
        found.settings,
        bool(found.durations[0].area),
        bool(found.durations[0].bias_percent),
    )
    limits = [
        f"liver noise up to {settings.noise_percent:g}%",
        *[f"peak bias up to {settings.bias_percent:g}%"] * has_lesions,
    ]
    limits += [f"an LROC area of at least {settings.least_area:g}"] if settings.least_area else []
    longest, shortest = found.durations[-1].seconds, found.shortest_s
    rows = [
        [
            Cell(f"{each.seconds:g}", each.seconds),
            number_cell(each.noise_percent, 1),
            *(number_cell(each.worst_bias(name), 1) for name in ("peak", "max", "mean") * has_lesions),
            *([Cell("{:.2f} ± {:.2f}".format(*each.area), each.area[0], sd=each.area[1])] if each.area else []),
            Cell("yes" if each.passes(settings) else "no", is_marked=each.seconds == shortest),
        ]
        for each in found.durations
    ]
    headings = ["Seconds per bed", "Liver noise (%)", *["Peak bias (%)", "Max bias (%)", "Mean bias (%)"] * has_lesions]
    origin = (
        "The raw counts were thinned at random to each duration, three times, and reconstructed with petgui "
        f"{__version__}; the results describe that reconstruction and not the scanner's."
        if found.is_from_raw
        else f"Images of one scan at several durations were measured with petgui {__version__}."
    )
    area = (
        f" Spheres of {settings.lesion_mm:g} mm at {settings.contrast:g} times their surroundings were "
        "inserted into Poisson "
        "replicates of each duration, and searched for by a channelised non-prewhitening observer that knows "
        "the background."
    )
    return Said(
        "Shorter scan",
        [
            f"The shortest scan that meets the limits is {shortest:g} s per bed, {shortest / longest:.0%} of "
            f"{longest:g} s."
            if shortest
            else f"No duration meets the limits, not even the whole {longest:g} s per bed.",
            f"The limits are {', and '.join(limits)}.",
        ],
        [
            ResultTable(
                "durations",
                "By duration",
                "",
                [*headings, *["LROC area"] * has_area, "Meets the limits"],
                rows,
                "A bias is that of the worst lesion, against the longest scan." * has_lesions,
            )
        ],
        f"{origin} Noise is the SD between the voxels of a liver region, over their mean. Bias is the change of a "
        f"lesion's value from that of the longest scan.{area * has_area}",
        found.protocol,
        found.notes,
    )


def _filter_words(widths_mm: Sequence[float]) -> str:
    runs = [[mm for _, mm in run] for _, run in groupby(enumerate(widths_mm), lambda pair: 2 * pair[1] - pair[0])]
    return " or ".join(" to ".join(dict.fromkeys(f"{run[end]:g}" for end in (0, -1))) for run in runs)


@said.register
def _of_phantom(found: PhantomCheck) -> Said:
    bounds, has_recovery = found.bounds, any(each.recovery["mean"] for each in found.spheres)

    def recovery(number: int, name: str) -> list[Cell]:
        own, limits = (
            found.spheres[number].recovery,
            f"{bounds[f'{name}_low'][number]:.2f} to {bounds[f'{name}_high'][number]:.2f}",
        )
        return [number_cell(own[name], 2, found.passes is not None and meets(own, name, number, bounds)), Cell(limits)]

    rows = [
        [
            Cell(f"{each.diameter_mm:g} mm" + ", cold" * each.is_cold),
            number_cell(each.contrast_percent, 1),
            number_cell(each.variability_percent, 1),
            *[*recovery(number, "mean"), *recovery(number, "max"), number_cell(each.recovery["peak"], 2)]
            * has_recovery,
        ]
        for number, each in enumerate(found.spheres)
    ]
    headlines = [f"The lung residual is {found.lung_percent:.1f}%."]
    headlines += [f"The background reads {found.calibration:.3f} of its fill."] if found.calibration else []
    if found.passes is not None:
        remedy = (
            f"A Gaussian filter of {_filter_words(found.passing_filters_mm)} mm FWHM on the image as given meets them."
            if found.passing_filters_mm
            else "No Gaussian filter up to 12 mm meets them."
        )
        headlines.insert(0, f"Recovery {'meets' if found.passes else 'does not meet'} {found.limits_title}. {remedy}")
    typed = found.settings.model_dump(
        include={"sphere_bq_ml", "background_bq_ml", "minutes_before", "ratio", "filter_mm"}, exclude_defaults=True
    )
    return Said(
        "Phantom check",
        headlines,
        [
            ResultTable(
                "spheres",
                "Spheres",
                "",
                [
                    "",
                    "Contrast (%)",
                    "Background variability (%)",
                    *["Mean recovery", "Limits", "Max recovery", "Limits", "Peak recovery"] * has_recovery,
                ],
                rows,
                "Bold: within the limits. Meeting them here is no accreditation." * (found.passes is not None),
            )
        ],
        f"The NEMA NU 2 image-quality phantom was analysed with petgui {__version__}. Each sphere was "
        "measured in a circle "
        "of its inner diameter on the central slice, with partial pixels, and the background in twelve circles of each "
        "size on five slices (0, ±10 and ±20 mm), 15 mm from the edge and the inserts. The lung residual is "
        "the mean of "
        "a 30 mm circle over that of the 37 mm background circles, on slices 30 mm or more from the ends."
        + " Recovery is the measured over the filled concentration; its mean is of the voxels above halfway from the "
        "background to the maximum." * has_recovery,
        found.protocol
        | {str(type(found.settings).model_fields[name].title): as_text(value) for name, value in typed.items()},
        found.notes,
    )
