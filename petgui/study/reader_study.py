"""A frozen reader study: its key, which stays in the study, and a folder for each reader."""

import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from petgui.formats.writing import TEMPORARY_PREFIX, check_free_space, explaining_write_errors
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.ratings import Ratings
from petgui.observers.lroc import Readings
from petgui.observers.protocol import DesignSettings, obvious_and_invisible, reading_order, split_cases
from petgui.observers.reading import Scores, observe
from petgui.study.booklet import Booklet, Contents, Page
from petgui.study.folder import Study
from petgui.study.item import Item, versions
from petgui.study.scoring import Point, SweepResult, images_at, shares_noise

TRAININGS = ("i", "ii", "iii")


class ModelReading(BaseModel):
    """The CNPW's, of the test cases in their order."""

    rating: list[float]
    is_found: list[bool]


class ReaderStudyRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    label: str
    settings: DesignSettings
    schemes: list[str]  # in words
    radius_voxels: float
    training: list[int]  # numbers of cases; the first half of each list has lesions
    test: list[int]
    lesions_yx: list[tuple[float, float]]  # of the test cases that have one
    dropped: tuple[int, int]  # obvious and invisible lesion images
    orders: list[list[tuple[int, int]]]  # each reader's (scheme, case)
    model: list[dict[str, ModelReading]]  # by scheme, and by method of training
    notes: list[str] = []
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Collected:
    """The test answers of the readers who have finished."""

    ratings: Ratings
    misses_voxels: NDArray[np.float64]  # by (scheme, reader, present case)
    notes: list[str]


class ReaderStudy(Item[ReaderStudyRecord]):
    SECTION, NOUN, RECORD = "readers", "reader study", ReaderStudyRecord

    def booklet(self, reader: int) -> Booklet:
        """Readers count from 1."""
        if not 1 <= reader <= len(self.record.orders):
            raise SettingError("reader", f"the study has readers 1 to {len(self.record.orders)}")
        return Booklet(self.folder / f"reader-{reader:02d}")

    def booklets(self) -> list[Booklet]:
        return [self.booklet(number + 1) for number in range(len(self.record.orders))]

    def hand_out(self, reader: int, folder: Path) -> Booklet:
        """With the answers so far. It never replaces a folder, which may hold answers."""
        source, hidden = self.booklet(reader).folder, folder.with_name(TEMPORARY_PREFIX + secrets.token_hex(4))
        if folder.exists():
            raise InputError(f"{folder.name} exists already, and may hold answers. Choose another name")
        with explaining_write_errors(folder):
            try:
                shutil.copytree(source, hidden, ignore=shutil.ignore_patterns(".*"))
                hidden.rename(folder)
            finally:
                shutil.rmtree(hidden, ignore_errors=True)
        return Booklet(folder)

    def model_readings(self, scheme: int, training: str) -> Readings:
        read, half = self.record.model[scheme][training], len(self.record.test) // 2
        return Readings(np.array(read.rating[half:]), np.array(read.rating[:half]), np.array(read.is_found[:half]))

    def collected(self) -> Collected:
        record, booklets = self.record, self.booklets()
        answers = [booklet.answers() for booklet in booklets]
        done = [n for n, order in enumerate(record.orders) if len(answers[n]) == len(order)]
        if not done:
            raise InputError(f"No reader of '{self.label}' has finished yet")
        places, half = {case: n for n, case in enumerate(record.test)}, len(record.test) // 2
        table = np.zeros((len(record.schemes), len(done), len(places), 3))
        for column, reader in enumerate(done):
            for (scheme, case), answer in zip(record.orders[reader], answers[reader], strict=True):
                if case in places:
                    table[scheme, column, places[case]] = answer.rating, *answer.mark_yx
        misses = np.linalg.norm(table[:, :, :half, 1:] - record.lesions_yx, axis=-1)
        is_found = np.concatenate([misses <= record.radius_voxels, np.zeros_like(misses, bool)], axis=-1)
        names, cases = [booklet.contents.reader for booklet in booklets], tuple(str(case + 1) for case in record.test)
        ratings = Ratings(
            tuple(record.schemes),
            tuple(names[n] for n in done),
            cases,
            np.arange(len(cases)) < half,
            table[..., 0],
            is_found,
            record.settings.simulated,
        )
        waiting = [
            f"{names[n]} ({len(answers[n])} of {len(order)})" for n, order in enumerate(record.orders) if n not in done
        ]
        return Collected(ratings, misses, [f"Not finished, and left out: {', '.join(waiting)}."] * bool(waiting))


def merge(study: Study, returned: Booklet) -> tuple[ReaderStudy, int]:
    """Takes a reader's answers back. Returns where they belong, and how many were new."""
    for each in ReaderStudy.all_in(study):
        for own in each.booklets():
            if own.contents.token == returned.contents.token:
                return each, own.record(0, returned.answers())
    raise InputError(f"{returned.folder.name} was not handed out by the study {study.name}")


def _point(text: str, result: SweepResult) -> Point:
    record = result.sweep.record
    try:
        scheme, iteration, sd_voxels = text.rsplit(":", 2)
        number = [name.casefold() for name in record.schemes].index(scheme.strip().casefold())
        return number, record.iterations.index(int(iteration)), record.filters_sd_voxels.index(float(sd_voxels))
    except ValueError:
        example = point_text(result, result.best(0))
        raise SettingError("settings", f"'{text}' is not in the sweep. Write them as {example}") from None


def point_text(result: SweepResult, point: Point) -> str:
    record = result.sweep.record
    return f"{list(record.schemes)[point[0]]}:{record.iterations[point[1]]}:{record.filters_sd_voxels[point[2]]:g}"


def chosen_points(result: SweepResult, settings: DesignSettings) -> list[Point]:
    iterations = result.sweep.record.iterations
    if settings.settings:
        return list(dict.fromkeys(_point(text, result) for text in settings.settings))
    if settings.iteration and settings.iteration not in iterations:
        raise SettingError("iteration", f"the sweep has {', '.join(map(str, iterations))}")
    at = iterations.index(settings.iteration) if settings.iteration else None
    return [result.best(scheme, at) for scheme in range(len(result.titles))]


def design(
    study: Study, label: str, result: SweepResult, settings: DesignSettings, overwrite: bool, progress: Progress
) -> ReaderStudy:
    ReaderStudy.check_free(study, label, overwrite)
    if (old := ReaderStudy.find(study, label)) and any(booklet.answers() for booklet in old.booklets()):
        raise InputError(f"The reader study '{label}' has answers, and is never replaced. Choose another name")
    points, cases, radius = chosen_points(result, settings), result.cases, result.observer.radius_voxels
    progress.start("Choosing the cases", len(points) + settings.readers)
    pairs = [images_at(result.sweep, result.maker, point) for point in points]

    def read(training: str, is_training: NDArray[np.bool_]) -> list[Scores]:
        observer = result.observer.model_copy(update={"observer": "cnpw", "training": training})
        return [
            observe(f - b, result.maker.masks, cases, is_training, observer, shares_noise(result.sweep))
            for f, b in pairs
        ]

    obvious, invisible = obvious_and_invisible(read("ii", cases.is_present), cases, radius)
    training, test = split_cases(cases, ~(obvious | invisible) | settings.keep_all, settings)
    by_method = {name: read(name, np.isin(np.arange(len(cases)), training)) for name in TRAININGS}
    progress.advance(len(points))
    record = ReaderStudyRecord(
        label=label.strip(),
        settings=settings,
        schemes=list(map(result.describe, points)),
        radius_voxels=radius,
        training=training,
        test=test,
        lesions_yx=cases.centre_yx[test[: len(test) // 2]].tolist(),
        dropped=(0, 0) if settings.keep_all else (int(obvious.sum()), int(invisible.sum())),
        orders=[
            reading_order(len(points), training, test, reader, settings.seed) for reader in range(settings.readers)
        ],
        model=[
            {
                name: ModelReading(
                    rating=s[n].rating[test].tolist(), is_found=(s[n].misses_voxels(cases)[test] <= radius).tolist()
                )
                for name, s in by_method.items()
            }
            for n in range(len(points))
        ],
        notes=result.sweep.record.notes,
        versions=versions(),
    )
    check_free_space(
        study.folder, 2 * settings.readers * len(record.orders[0]) * pairs[0][0][0].size, "the readers' images"
    )
    top = 2 * float(np.quantile(np.mean([b for _, b in pairs], axis=0)[result.maker.masks], 0.98))
    with ReaderStudy.adding(study, record, overwrite) as made:
        for reader, order in enumerate(record.orders, 1):
            pages = [
                Page(
                    part=1 + number // (len(training) + len(test)),
                    is_training=case in training,
                    lesion_yx=cases.centre_yx[case].tolist() if case in training and cases.is_present[case] else None,
                )
                for number, (_, case) in enumerate(order)
            ]
            name = f"Simulated reader {reader}" if settings.simulated else f"Reader {reader}"
            contents = Contents(
                token=secrets.token_hex(16),
                reader=name,
                is_simulated=settings.simulated,
                top=top,
                radius_voxels=radius,
                pages=pages,
            )
            Booklet.create(
                made.folder / f"reader-{reader:02d}", contents, np.array([pairs[s][0][case] for s, case in order])
            )
            progress.advance()
    return ReaderStudy.named(study, label)
