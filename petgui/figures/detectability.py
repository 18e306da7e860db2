"""The figures of a sweep and of a reader study, as in Kadrmas et al. (2009)."""

from collections.abc import Sequence

import numpy as np

from petgui.figures.charts import Chart, Charts, Line
from petgui.figures.colours import CURSOR, MUTED, REGION, run_colour
from petgui.figures.gallery import Gallery, Mark, Tile
from petgui.figures.observer_tables import beside_model, observer_words
from petgui.figures.style import colour_table
from petgui.model.lesion import index_of
from petgui.observers.analysis import SIMULATED, Analysis
from petgui.observers.lroc import Numbers, fraction_found
from petgui.study.reader_study import Collected, ReaderStudy
from petgui.study.scoring import Point, SweepResult, images_at
from petgui.study.sweep import Sweep

RELATIVE = "× region mean"  # of the search region
_FILTER, _FOUND = "Filter SD (voxels)", "Fraction found"
_RADII = np.arange(0, 10.01, 0.25)
_EXAMPLES = 5


def _sides(sweep: Sweep) -> str:
    return "RL" * sweep.record.grid.oriented


def _area_range(result: SweepResult) -> tuple[float, float]:
    """The first iteration is often far below the rest, and may run off the scale."""
    low, high = float(np.quantile(result.areas, 0.02)), float(result.areas.max())
    return max(low - 0.02, 0), min(high + 0.02, 1.005)


def by_filter(result: SweepResult, chosen: Point | None = None) -> Charts:
    record, charts = result.sweep.record, []
    shades = np.linspace(230, 70, len(record.iterations)).astype(int)
    for scheme, title in enumerate(result.titles):
        lines = [
            Line(
                f"{iteration} it." * bool(iteration),
                f"#{colour_table('viridis')[shade] & 0xFFFFFF:06x}",
                record.filters_sd_voxels,
                result.areas[scheme, number],
                "joined",
                picks=[(scheme, number, n) for n in range(len(record.filters_sd_voxels))],
            )
            for number, (iteration, shade) in enumerate(zip(record.iterations, shades, strict=True))
        ]
        best = result.describe(result.best(scheme)).removeprefix(f"{title}, ")
        charts.append(Chart(f"{title}: {best}", _FILTER, result.area_name, lines, _area_range(result)))
    return Charts(charts, f"Each title has the best setting. {observer_words(result)}", chosen)


def by_iteration(result: SweepResult, chosen: Point | None = None) -> Charts:
    iterations, lines = result.sweep.record.iterations, []
    for scheme, title in enumerate(result.titles):
        points = [result.best(scheme, number) for number in range(len(iterations))]
        lines.append(
            Line(title, run_colour(scheme), iterations, [result.areas[p] for p in points], "joined", picks=points)
        )
    return Charts([Chart("", "Iterations", result.area_name, lines)], "Each point has its best filter.", chosen)


def heat_map(result: SweepResult, chosen: Point | None = None) -> Gallery:
    record = result.sweep.record
    tiles = [
        Tile(result.areas[n], title, [Mark(chosen[1:], CURSOR, 0.45)] if chosen and chosen[0] == n else [], n)
        for n, title in enumerate(result.titles)
    ]
    axes = (
        ("Iterations", [str(n or "") for n in record.iterations]),
        (_FILTER, [f"{sd:g}" for sd in record.filters_sd_voxels]),
    )
    return Gallery(
        [tiles], _area_range(result), result.area_name, observer_words(result), colour_map="viridis", axes=axes
    )


def _radius_chart(names: Sequence[str], misses: Sequence[Numbers], radius_voxels: float) -> Chart:
    lines = [
        Line(name, run_colour(n), _RADII, fraction_found(own.ravel(), _RADII))
        for n, (name, own) in enumerate(zip(names, misses, strict=True))
    ]
    limit = Line("", MUTED, [radius_voxels] * 2, [0, 1], "dashed")
    return Chart(
        "", "Radius of a correct mark (voxels)", _FOUND, [*lines, limit], (0, 1.01), (0, max(_RADII[-1], radius_voxels))
    )


def by_radius(result: SweepResult, points: Sequence[Point] = ()) -> Charts:
    if result.observer.observer == "cho":
        return Charts(caption="The CHO is told where to look, so it makes no mark.")
    points, tested = points or result.best_points(), result.is_test & result.cases.is_present
    misses = [result.scores.at(point).misses_voxels(result.cases)[tested] for point in points]
    chart = _radius_chart(list(map(result.describe, points)), misses, result.observer.radius_voxels)
    return Charts([chart], "The dashed line is the radius in use.")


def _curve_chart(lines: Sequence[Line], has_marks: bool) -> Chart:
    return Chart(
        "",
        "False-positive fraction",
        "Lesions found" if has_marks else "True-positive fraction",
        lines,
        (0, 1.01),
        (0, 1),
    )


def curves(result: SweepResult, points: Sequence[Point] = ()) -> Charts:
    lines = [
        Line(result.describe(p), run_colour(n), *result.readings(p).curve())
        for n, p in enumerate(points or result.best_points())
    ]
    return Charts([_curve_chart(lines, result.observer.observer == "cnpw")], observer_words(result))


def _slices(sweep: Sweep, rows: Sequence[Sequence[Tile]], caption: str, titles: Sequence[str] = ()) -> Gallery:
    top = 2 * float(np.quantile([tile.values for row in rows for tile in row], 0.98))
    pixel_mm = sweep.record.grid.spacing_mm_zyx[1:]
    return Gallery(rows, (0, top or 1), RELATIVE, caption, titles, pixel_mm=pixel_mm, sides=_sides(sweep))


def examples(result: SweepResult, points: Sequence[Point] = ()) -> Gallery:
    """The same lesions by each scheme, from the head down. They are of the middle half in difficulty."""
    points, cases = points or result.best_points(), result.cases
    strength = np.mean([result.scores.at(p).at_site / result.scores.at(p).at_site.std() for p in points], axis=0)
    ranked = np.argsort(strength[cases.is_present])
    middling = sorted(ranked[2 * len(ranked) // 5 : 4 * len(ranked) // 5 + 1].tolist(), key=lambda n: -cases.plane[n])
    shown = [middling[n] for n in np.unique(np.linspace(0, len(middling) - 1, _EXAMPLES).astype(int))]
    rows = [
        [Tile(images[n], marks=[Mark(tuple(cases.centre_yx[n]), REGION, 5)]) for n in shown]
        for images in (images_at(result.sweep, result.maker, point)[0] for point in points)
    ]
    settings = "; ".join(map(result.describe, points))
    return _slices(
        result.sweep,
        rows,
        f"The same counts in each row, with the lesion ringed. {settings}.",
        [result.titles[p[0]] for p in points],
    )


def case_tiles(result: SweepResult, point: Point) -> dict[str, list[Tile]]:
    """The test cases by outcome, the most suspicious first."""
    cases, scores, radius = result.cases, result.scores.at(point), result.observer.radius_voxels
    images, is_found = images_at(result.sweep, result.maker, point)[0], scores.misses_voxels(cases) <= radius
    tiles: dict[str, list[Tile]] = {"missed": [], "found": [], "absent": []}
    for n in np.flatnonzero(result.is_test)[np.argsort(-scores.rating[result.is_test])].tolist():
        kind = "absent" if not cases.is_present[n] else "found" if is_found[n] else "missed"
        marks = [
            Mark(tuple(scores.mark_yx[n]), CURSOR),
            *[Mark(tuple(cases.centre_yx[n]), REGION, radius)] * (kind != "absent"),
        ]
        what = (
            "No lesion"
            if kind == "absent"
            else f"{result.sweep.record.lesions[cases.site[n]].diameter_mm:g} mm, {kind}"
        )
        tiles[kind].append(Tile(images[n], f"{what}, rated {scores.rating[n]:.3g}", marks))
    return tiles


def case_page(result: SweepResult, point: Point, tiles: Sequence[Tile], columns: int) -> Gallery:
    if not tiles:
        return Gallery(caption="There are no such cases.")
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    return _slices(
        result.sweep, rows, f"{result.describe(point)}. The cross is the observer's mark, and the ring the lesion."
    )


def projections(sweep: Sweep) -> Gallery:
    """From front to back, of the mean of each set's scans."""
    grid, tiles = sweep.record.grid, []
    for group in dict.fromkeys(lesion.group for lesion in sweep.record.lesions):
        if (image := sweep.mean_image(group)) and (mask := sweep.mask()) is not None:
            places = [index_of(grid, lesion.centre_mm) for lesion in sweep.lesions_in(group)]
            marks = [Mark((grid.shape_zyx[0] - 1 - z, x), REGION, 3.5) for z, _, x in places]
            tiles.append(Tile(image.values.max(axis=1)[::-1] / image.values[mask].mean(), group, marks))
    caption = (
        "Maximum intensity of the mean of each set's scans, by "
        f"{list(sweep.record.schemes.values())[-1]}. The lesions under test are ringed."
    )
    pixel_mm = grid.spacing_mm_zyx[0], grid.spacing_mm_zyx[2]
    return Gallery([tiles[:4]] * bool(tiles), (0, 5), RELATIVE, caption, pixel_mm=pixel_mm, sides=_sides(sweep))


def _labelled(text: str, is_simulated: bool) -> str:
    return text + f" {SIMULATED}" * is_simulated


def readers_by_radius(readers: ReaderStudy, collected: Collected) -> Charts:
    chart = _radius_chart(readers.record.schemes, list(collected.misses_voxels), readers.record.radius_voxels)
    return Charts(
        [chart], _labelled("All readers' marks. The dashed line is the radius in use.", collected.ratings.is_simulated)
    )


def readers_curves(analysis: Analysis) -> Charts:
    false = np.linspace(0, 1, 101)
    lines = [
        Line(name, run_colour(n), false, np.mean([np.interp(false, *each.curve()) for each in row if each], axis=0))
        for n, (name, row) in enumerate(zip(analysis.ratings.modalities, analysis.readings, strict=True))
    ]
    chart = _curve_chart(lines, analysis.ratings.is_found is not None)
    return Charts([chart], _labelled("The mean of the readers' curves.", analysis.ratings.is_simulated))


def readers_and_model(readers: ReaderStudy, analysis: Analysis) -> Charts:
    found, places = beside_model(readers, analysis), np.arange(len(readers.record.schemes), dtype=float)
    schemes = [name.split(",")[0] for name in readers.record.schemes]
    names = dict(
        zip(places.tolist(), schemes if len(set(schemes)) == len(schemes) else readers.record.schemes, strict=True)
    )

    def bars(number: int, name: str, key: str) -> Line:
        means, sds = np.transpose([row[key] for row in found])
        return Line(name, run_colour(4 + (not number)), places + 0.38 * number - 0.19, means, "bars", sds)

    people = "Simulated readers" if analysis.ratings.is_simulated else "Readers"
    charts = [
        Chart(
            "",
            "",
            title,
            [bars(0, "CNPW", f"model {key}"), bars(1, people, f"readers {key}")],
            (0, 1),
            (-0.6, len(places) - 0.4),
            names,
        )
        for key, title in [("p_loc", _FOUND), ("a_lroc", "LROC area")]
    ]
    return Charts(
        charts,
        _labelled("On the same test images. Bars show the SD over resampled cases.", analysis.ratings.is_simulated),
    )
