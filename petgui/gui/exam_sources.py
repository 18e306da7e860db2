"""What in the open study can be measured, and how it is made ready to show. Loading runs off the GUI thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from petgui.analysis import measurable
from petgui.analysis.measurable import Measurable
from petgui.analysis.measuring import Measurement, measure
from petgui.figures.layers import HOUNSFIELD, Layer, fused, image_layer
from petgui.formats.opening import SuvSettings
from petgui.gui.items import ImageItem
from petgui.gui.session import Session
from petgui.model.target import Target
from petgui.model.volume import Series, Volume
from petgui.observers.masks import usual_level
from petgui.study.exams import of_run

TICKED = "ticked"
_AIR_SHARE, _MARGIN_VOXELS = 0.05, 5


@dataclass(frozen=True, eq=False)
class ExamSource:
    title: str
    parts: tuple[object, ...]  # it is loaded again when any of them is replaced
    layer: Layer  # says where it lies
    original: Callable[[], Volume]  # in its own units
    exam: Callable[[], Measurable]
    item: ImageItem | None = None


def pet_items(items: Sequence[ImageItem]) -> list[ImageItem]:
    return [item for item in items if item.layer and item.layer.units not in (HOUNSFIELD, "1/cm")]


def volumes_of(item: ImageItem) -> tuple[Volume, ...]:
    """With what the user typed for SUV."""
    return image.volumes if (image := item.with_entries()) else ()


def _of_item(title: str, items: Sequence[ImageItem], as_frames: bool) -> ExamSource:
    first = items[0]
    assert first.layer

    def original() -> Volume:
        return volumes_of(first)[first.frame]

    def exam() -> Measurable:
        return (
            measurable.of_frames([each for item in items for each in volumes_of(item)])
            if as_frames
            else measurable.of_image(original())
        )

    parts = tuple(part for item in items for part in (item.image, item.record, item.frame))
    return ExamSource(title, parts, first.layer, original, exam, first)


def _of_run(layer: Layer, typed: Mapping[str, Any]) -> ExamSource:
    maps, entered = layer.source, SuvSettings(**typed)
    assert maps
    title = f"{maps.record.label}, {maps.replicates} replicates"
    return ExamSource(
        title,
        (maps, entered),
        layer,
        lambda: entered.applied_to(maps.volume("estimate")),
        lambda: of_run(maps, entered),
    )


def exam_sources(session: Session) -> dict[str, ExamSource]:
    """By key, the oldest first. Those with intervals follow their plain images."""
    found, ticked = {}, [item for item in pet_items(session.ticked_images()) if isinstance(item.image, Volume)]
    for item in pet_items(list(session.images.values())):
        is_series = isinstance(item.image, Series)
        found[item.record.sha256] = _of_item(item.label + f", frame {item.frame + 1}" * is_series, [item], False)
        if is_series:
            found[f"{item.record.sha256} frames"] = _of_item(f"{item.label}, all frames", [item], True)
    if len(ticked) > 1:
        found[TICKED] = _of_item(f"The {len(ticked)} ticked images, as frames of one scan", ticked, True)
    return found | {
        layer.key: _of_run(layer, session.kept.get("typed", {}).get(layer.key, {})) for layer in session.runs
    }


@dataclass(frozen=True, eq=False)
class Loaded:
    source: ExamSource
    exam: Measurable
    layer: Layer
    underlay: Layer | None
    _known: dict[Target, Measurement] = field(default_factory=dict)

    def measured(self, targets: Sequence[Target], wants_intervals: bool = True) -> list[Measurement]:
        """Only those that have changed are measured again."""
        found = [self._known.get(each) or measure(self.exam, each, wants_intervals) for each in targets]
        if wants_intervals:
            self._known.clear()
            self._known.update(zip(targets, found, strict=True))
        return found


def _without_air(image: Volume) -> Volume:
    """A scanner's field is twice as wide as a patient, who would look small in it."""
    highest = np.nan_to_num(image.values.max(axis=0))
    rows, columns = np.nonzero(highest > _AIR_SHARE * usual_level(highest))
    if not len(rows):
        return image
    box = (
        slice(0, len(image.values)),
        *(
            slice(max(own.min() - _MARGIN_VOXELS, 0), min(own.max() + 1 + _MARGIN_VOXELS, count))
            for own, count in zip((rows, columns), highest.shape, strict=True)
        ),
    )
    return replace(image, values=image.values[box], grid=image.grid.cut(box))


def load(source: ExamSource, filter_mm: tuple[float, ...], anatomy: Sequence[Layer], in_own_units: bool) -> Loaded:
    exam = replace(Measurable(source.original()) if in_own_units else source.exam(), filter_mm=filter_mm)
    layer = replace(
        image_layer("exam", "", _without_air(exam.image)), space=source.layer.space, lies_on=source.layer.lies_on
    )
    layer.projection("estimate")
    return Loaded(source, exam, layer, next(filter(None, (fused([layer, ct])[1] for ct in anatomy)), None))
