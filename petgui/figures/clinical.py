"""The pictures and charts of the clinical answers."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from petgui.analysis.findings import Findings
from petgui.analysis.measuring import Measurement
from petgui.analysis.nema import PhantomCheck
from petgui.analysis.pictures import Picture
from petgui.analysis.response import FollowUp
from petgui.analysis.shortening import ShorterScan
from petgui.figures.charts import Chart, Charts, Line
from petgui.figures.clinical_text import quantity_name
from petgui.figures.colours import INK, MUTED, REGION, run_colour
from petgui.figures.gallery import Gallery, Mark, Tile
from petgui.figures.layers import units_text
from petgui.figures.outline import edges
from petgui.study.results import Answer

Row = list[tuple[Gallery | Charts, float]]  # side by side, each with its share of the width
_ACROSS, _WHOLE_BODY_SUV = 3, 8.0


def _gallery(
    rows: Sequence[Sequence[tuple[str, Picture]]], top: float, units: str, titles: Sequence[str] = ()
) -> Gallery:
    def tile(caption: str, picture: Picture) -> Tile:
        marks = [Mark((row, column), REGION, radius) for row, column, radius in picture.rings]
        return Tile(picture.values, caption, marks, outline=None if picture.mask is None else edges(picture.mask))

    first, tiles = rows[0][0][1], [[tile(*each) for each in row] for row in rows]
    return Gallery(
        tiles, (0, top or 1), units_text(units), "", titles, pixel_mm=first.pixel_mm, sides="RL" * first.is_oriented
    )


def _top(measurements: Sequence[Measurement]) -> float:
    return max((each.values["max"].value or 0 for each in measurements), default=0)


def _overview(found: Findings, caption: str, top: float) -> Gallery:
    assert found.overview
    usual = _WHOLE_BODY_SUV if found.units == "SUV" else float(np.quantile(found.overview.values, 0.99))
    return _gallery([[(caption, found.overview)]], min(top, usual) or usual, found.units)


def distributions(units: str, measurement: Measurement | None, quantities: Sequence[str]) -> Charts:
    """Replicates as a histogram. The curve is the t distribution from which the interval comes."""
    charts = []
    for name in quantities if measurement else ():
        assert measurement
        value = measurement.values[name]
        if not (value.value is not None and value.sd and value.df and (half := value.half_width)):
            continue
        from scipy.special import stdtr  # only now, which spares the window's start a tenth of a second

        places = value.value + np.linspace(-1.6, 1.6, 81) * half
        density = np.gradient(stdtr(value.df, (places - value.value) / value.sd), places)
        inside, lines = abs(places - value.value) <= 1.0001 * half, []
        if value.replicates is not None:
            heights, ends = np.histogram(value.replicates[np.isfinite(value.replicates)], "sturges", density=True)
            lines = [
                Line(
                    "Replicates",
                    "#b9c3d1",
                    (ends[:-1] + ends[1:]) / 2,
                    heights,
                    "bars",
                    bar_width=0.92 * np.diff(ends)[0],
                )
            ]
        lines += [Line("95% interval", run_colour(0), places[inside], density[inside] / 2, "band", density[inside] / 2)]
        lines += [
            Line("", run_colour(0), places, density),
            Line("Measured", INK, [value.value] * 2, [0, density.max()], "dashed"),
        ]
        top = 1.08 * max(float(np.max(np.asarray(line.y))) for line in lines)
        charts.append(Chart("", quantity_name(units, name), "Density", lines, (0, top)))
    if not charts:
        return Charts(caption=measurement.no_interval if measurement else "Click a lesion in the image.")
    assert measurement
    return Charts(charts, f"{measurement.target.name}, under counting noise.")


def duration_pictures(found: ShorterScan) -> Gallery:
    return _gallery([[(f"{each.seconds:g} s", each.picture) for each in found.durations]], found.top, found.units)


def duration_charts(found: ShorterScan) -> Charts:
    settings, seconds = found.settings, [each.seconds for each in found.durations]

    def chart(title: str, lines: list[Line], limits: Sequence[float | None]) -> Chart:
        dashed = [Line("Limit", MUTED, [0, seconds[-1]], [each] * 2, "dashed") for each in limits if each is not None]
        return Chart("", "Seconds per bed", title, lines + dashed)

    noise = Line("", INK, seconds, [each.noise_percent for each in found.durations], "joined")
    charts = [chart("Liver noise (%)", [noise], [settings.noise_percent])]
    if found.durations[0].bias_percent:
        biases = [
            Line(
                name.capitalize(),
                run_colour(n),
                seconds,
                np.array([each.worst_bias(name) for each in found.durations], float),
                "joined",
            )
            for n, name in enumerate(("peak", "max", "mean"))
        ]
        charts.append(chart("Bias (%)", biases, [-settings.bias_percent, settings.bias_percent]))
    if found.durations[0].area:
        areas, sds = np.transpose([each.area or (0, 0) for each in found.durations])
        charts.append(chart("LROC area", [Line("", INK, seconds, areas, "joined", sds)], [settings.least_area]))
    return Charts(charts)


def phantom_charts(found: PhantomCheck) -> Charts:
    sizes_mm, charts = [each.diameter_mm for each in found.spheres], []

    def line(values: Sequence[float | None]) -> Line:
        return Line("", INK, sizes_mm, np.array(values, float), "joined")

    if found.passes is not None:
        for name in ("mean", "max"):
            low, high = (np.array(found.bounds[f"{name}_{end}"]) for end in ("low", "high"))
            band = Line("Limits", run_colour(2), sizes_mm, (low + high) / 2, "band", (high - low) / 2)
            charts.append(
                Chart(
                    "",
                    "Sphere (mm)",
                    f"Recovery, {name}",
                    [band, line([each.recovery[name] for each in found.spheres])],
                )
            )
    elif found.spheres[0].contrast_percent is not None:
        charts.append(
            Chart("", "Sphere (mm)", "Contrast (%)", [line([each.contrast_percent for each in found.spheres])])
        )
    variability = Chart(
        "", "Sphere (mm)", "Background variability (%)", [line([each.variability_percent for each in found.spheres])]
    )
    return Charts([*charts, variability][:2])


@singledispatch
def pictured(answer: Answer) -> list[Row]:
    raise NotImplementedError


@pictured.register
def _of_findings(found: Findings) -> list[Row]:
    top, named = (
        _top(found.measurements),
        [(each.target.name, one) for each, one in zip(found.measurements, found.close_ups, strict=False)],
    )
    close_ups = _gallery([named[first : first + _ACROSS] for first in range(0, len(named), _ACROSS)], top, found.units)
    spread = distributions(found.units, found.hottest, ("peak", "max", "mean"))
    share = 0.2 * min(len(named), _ACROSS) + 0.1
    rows: list[Row] = [[(_overview(found, "Maximum intensity", top), 0.3), (close_ups, share)], [(spread, 1.0)]]
    return rows[: 1 + bool(spread.charts)]


@pictured.register
def _of_follow_up(found: FollowUp) -> list[Row]:
    exams = {"Baseline": found.baseline, "Later": found.later}
    top = _top([*found.baseline.measurements, *found.later.measurements])
    rows = [
        [(each.target.name, one) for each, one in zip(own.measurements[:_ACROSS], own.close_ups, strict=False)]
        for own in exams.values()
    ]
    overviews: Row = [(_overview(own, name, top), 0.27) for name, own in exams.items()]
    return [[*overviews, (_gallery(rows, top, "SUV", list(exams)), 0.12 * len(rows[0]) + 0.1)]]


@pictured.register
def _of_shorter_scan(found: ShorterScan) -> list[Row]:
    return [[(duration_pictures(found), 1.0)], [(duration_charts(found), 1.0)]]


@pictured.register
def _of_phantom(found: PhantomCheck) -> list[Row]:
    return [[(_gallery([[("", found.picture)]], 3 * found.background, found.units), 0.4), (phantom_charts(found), 0.6)]]
