"""A model observer reads every image of a sweep. Only its scores are kept."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.formats.stored_array import map_array, write_array
from petgui.model.errors import InputError
from petgui.model.scan import Fingerprint
from petgui.observers import cho
from petgui.observers.cases import CaseMaker, Cases, build_cases
from petgui.observers.channels import channel_set
from petgui.observers.lroc import CaseResampling, Readings
from petgui.observers.reading import ObserverSettings, Scores, observe, training_cases
from petgui.study.folder import Study
from petgui.study.sweep import Sweep

Point = tuple[int, int, int]  # the numbers of a scheme, an iteration and a filter


def case_maker(sweep: Sweep) -> tuple[CaseMaker, list[str]]:
    record, mask = sweep.record, sweep.mask()
    if mask is None or sweep.missing():
        raise InputError(f"The sweep '{sweep.label}' has scans that are not reconstructed yet. Run it to the end first")
    cases, notes = build_cases(record.lesions, sweep.members, record.grid, mask)
    return CaseMaker(cases, sweep.members, record.lesions, record.grid, mask), notes


def _volumes(sweep: Sweep, scheme: int, iteration: int) -> list[NDArray[np.float32]]:
    return [np.asarray(sweep.iterates(member, scheme)[iteration]) for member in sweep.members]


def images_at(sweep: Sweep, maker: CaseMaker, point: Point) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each case's image, and its background."""
    volumes = _volumes(sweep, *point[:2])
    return maker.images(volumes, maker.levels(volumes), sweep.record.filters_sd_voxels[point[2]])


def shares_noise(sweep: Sweep) -> bool:
    return sweep.record.settings.get("ensemble") == "replicates"


@dataclass(frozen=True, eq=False)
class SweepResult:
    sweep: Sweep
    observer: ObserverSettings
    maker: CaseMaker
    is_test: NDArray[np.bool_]
    scores: Scores  # by (scheme, iteration, filter, case)
    notes: list[str]

    @property
    def cases(self) -> Cases:
        return self.maker.cases

    @property
    def titles(self) -> list[str]:
        return list(self.sweep.record.schemes.values())

    @property
    def area_name(self) -> str:
        return "LROC area" if self.observer.observer == "cnpw" else "ROC area"

    def readings(self, point: Point) -> Readings:
        return self.scores.at(point).readings(self.cases, self.is_test, self.observer.radius_voxels)

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """By (scheme, iteration, filter)."""
        shape = self.scores.rating.shape[:3]
        return np.reshape([self.readings((s, i, f)).a_lroc for s, i, f in np.ndindex(shape)], shape)

    def area(self, point: Point) -> float:
        return float(self.areas[point])

    @cached_property
    def resampling(self) -> CaseResampling:
        return self.observer.resampling(self.cases, self.is_test)

    def best(self, scheme: int, iteration: int | None = None) -> Point:
        """Of equals, the earliest and least filtered."""
        at = int(self.areas[scheme].max(axis=1).argmax()) if iteration is None else iteration
        return scheme, at, int(self.areas[scheme, at].argmax())

    def best_points(self) -> list[Point]:
        return list(map(self.best, range(len(self.titles))))

    def describe(self, point: Point) -> str:
        record = self.sweep.record
        iteration = f", {record.iterations[point[1]]} it." * bool(record.iterations[point[1]])
        return f"{self.titles[point[0]]}{iteration}, SD {record.filters_sd_voxels[point[2]]:g}"

    def figures_at(self, point: Point) -> dict[str, Any]:
        readings, record = self.readings(point), self.sweep.record
        found = {
            "a_lroc": readings.a_lroc,
            "p_loc": readings.p_loc,
            "sd": float(self.resampling.a_lroc(readings).std(ddof=1)),
            "p_loc_sd": float(self.resampling.p_loc(readings).std(ddof=1)),
            "iterations": record.iterations[point[1]] or None,
            "filter_sd_voxels": record.filters_sd_voxels[point[2]],
        }
        is_known = self.observer.observer == "cho"
        return found | ({"d_prime": cho.detectability(readings.absent, readings.present)} if is_known else {})

    def difference(self, first: Point, second: Point) -> dict[str, float]:
        """In area, with its paired bootstrap SD and 95% interval."""
        a, b = self.readings(first), self.readings(second)
        value, sd = a.a_lroc - b.a_lroc, float((self.resampling.a_lroc(a) - self.resampling.a_lroc(b)).std(ddof=1))
        return {"value": value, "sd": sd, "low": value - 1.96 * sd, "high": value + 1.96 * sd}

    def summary(self) -> dict[str, Any]:
        names, best = list(self.sweep.record.schemes), self.best_points()
        return {
            "sweep": self.sweep.label,
            "images_read": int(self.scores.rating.size),
            "lesions": len(np.unique(self.cases.site)),
            "schemes": dict(zip(names, map(self.figures_at, best), strict=True)),
            "differences": [
                {"pair": [names[b[0]], names[a[0]]], **self.difference(b, a)} for a in best for b in best[a[0] + 1 :]
            ],
        }


def _scores_path(sweep: Sweep, observer: ObserverSettings) -> Path:
    """Its name stands for all that the scores depend on."""
    record, mask = sweep.record, sweep.mask()
    facts = [observer.model_dump(exclude={"radius_voxels", "errors_by", "samples"}), record.filters_sd_voxels]
    key = (
        repr([*facts, [each.model_dump_json() for each in record.lesions]]).encode()
        + np.packbits(np.asarray(mask, bool)).tobytes()
    )
    return sweep.folder / f"scores-{Fingerprint.of(key).sha256[:12]}.npy"


def _result(sweep: Sweep, observer: ObserverSettings, table: NDArray[np.float32]) -> SweepResult:
    maker, notes = case_maker(sweep)
    is_training = training_cases(maker.cases, observer)
    wanted = cho.LEAST_IMAGES_PER_CHANNEL * len(channel_set(observer.channels))
    if observer.observer == "cho" and is_training.sum() // 2 < wanted:
        notes.append(
            f"The CHO trained on {is_training.sum() // 2} images of each kind. With under {wanted} it reads low."
        )
    if observer.observer == "cnpw" and observer.training == "i":
        notes.append("Method I tests the observer on its own training cases, which can flatter it.")
    scores = Scores(table[..., 0], table[..., 1:3], table[..., 3])
    result = SweepResult(sweep, observer, maker, ~is_training, scores, sweep.record.notes + notes)
    if (result.areas.max(axis=(1, 2)) > 0.995).all():
        result.notes.append("Every scheme finds all the lesions, so none can be ranked. Use smaller or fainter ones.")
    return result


def stored_result(sweep: Sweep) -> SweepResult | None:
    """None unless the sweep has been read as it now stands."""
    path = _scores_path(sweep, sweep.record.observer)
    return _result(sweep, sweep.record.observer, np.array(map_array(path))) if path.exists() else None


def finished_result(sweep: Sweep) -> SweepResult:
    if (result := stored_result(sweep)) is None:
        raise InputError(f"The sweep '{sweep.label}' has not been read as it now stands. Run it to the end first")
    return result


def read_sweep(study: Study, sweep: Sweep, observer: ObserverSettings, workers: Workers) -> SweepResult:
    record, (maker, _) = sweep.record, case_maker(sweep)
    is_training, path = training_cases(maker.cases, observer), _scores_path(sweep, observer)
    shape = len(record.schemes), len(record.iterations), len(record.filters_sd_voxels)

    def read(place: tuple[int, ...]) -> list[NDArray[np.float32]]:
        volumes, rows = _volumes(sweep, *place), []
        levels = maker.levels(volumes)
        for sd_voxels in record.filters_sd_voxels:
            images, backgrounds = maker.images(volumes, levels, sd_voxels)
            images -= backgrounds
            scores = observe(images, maker.masks, maker.cases, is_training, observer, shares_noise(sweep))
            rows.append(np.column_stack([scores.rating, scores.mark_yx, scores.at_site]))
            workers.progress.advance(len(images))
        return rows

    with study.writing():
        if not path.exists():
            workers.progress.start("Reading the images", int(np.prod(shape)) * len(maker.cases))
            write_array(path, np.reshape(workers.map(read, np.ndindex(shape[:2])), (*shape, len(maker.cases), 4)))
        sweep.update(observer=observer)
    result = _result(sweep, observer, np.array(map_array(path)))
    for note in result.notes:
        workers.progress.note(note)
    return result
