"""Images in a study. Those reconstructed in it are stored in it; those that the user opened stay where they are."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from petgui.formats.loading import load
from petgui.formats.saving import save
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint
from petgui.model.volume import Series, Volume
from petgui.study.folder import Study
from petgui.study.inputs import Finder, as_images, remember_places
from petgui.study.run import InputRecord


class ImageRecord(BaseModel):
    """An entry of `images` in `study.json`. Only a reconstruction has a label and settings."""

    model_config = ConfigDict(frozen=True)

    sha256: str  # of its first volume's values and grid
    label: str | None = None
    settings: dict[str, Any] | None = None
    scan_sha256: str | None = None
    notes: list[str] = []
    lies_on: str | None = None  # the hash of the CT with which it was corrected
    entered: dict[str, Any] = {}  # `SuvSettings` that the user typed
    shows_suv: bool = True  # wherever it can be derived


def image_hash(image: Volume | Series) -> str:
    first = image.volumes[0]
    return Fingerprint.of(first.values.tobytes() + first.grid.affine.tobytes()).sha256


def refer_to_image(image: Volume | Series) -> ImageRecord:
    record = ImageRecord(sha256=image_hash(image))
    remember_places({record.sha256: image})
    return record


def store_image(study: Study, image: Volume, **provenance: Any) -> ImageRecord:
    record = ImageRecord(sha256=image_hash(image), **provenance)
    with study.writing():
        save(image, study.folder / "images" / f"{record.sha256[:16]}.nii", True, Progress())
    return record


def reopen_image(study: Study, record: ImageRecord, progress: Progress) -> Volume | Series:
    if record.settings is not None:
        return as_images(load(study.folder / "images" / f"{record.sha256[:16]}.nii"))
    image = as_images(Finder(progress).open(InputRecord(size_bytes=0, sha256=record.sha256)))
    if image_hash(image) != record.sha256:
        raise InputError(f"{image.sources[0].name} has changed since it was opened in this study. Open it again")
    return image
