"""A model observer reads a set of cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from petgui.model.errors import SettingError
from petgui.model.randomness import CASES, generator
from petgui.model.settings import Seed, Settings, choices
from petgui.observers import cho, cnpw
from petgui.observers.cases import Cases
from petgui.observers.channels import CHANNEL_SETS, channel_set, responses
from petgui.observers.lroc import CaseResampling, Readings

_SHARE_FOR_TRAINING = {"cnpw": 32 / 208, "cho": 0.5}  # of the sites


class ObserverSettings(Settings):
    observer: str = Field(
        default="cnpw",
        title="Observer",
        description="The CNPW searches each slice. The CHO is told where to look, and trains on half the lesion sites.",
        json_schema_extra=choices({"cnpw": "Searches the slice (CNPW)", "cho": "Knows the place (CHO)"}),
    )
    training: str = Field(
        default="ii",
        title="Training of the CNPW",
        description="The lesion-present images from which its template is made. Method I tests on its training cases.",
        json_schema_extra=choices(
            {"ii": "All but the image under test (II)", "iii": "Separate training sites (III)", "i": "All images (I)"}
        ),
    )
    channels: str = Field(
        default="dog",
        title="Channels",
        description="Each has unit norm.",
        json_schema_extra=choices({name: title for name, (title, _) in CHANNEL_SETS.items()}),
    )
    radius_voxels: float = Field(
        default=2.5, gt=0, le=50, title="Found within (voxels)", description="A mark this near a lesion has found it."
    )
    errors_by: str = Field(
        default="site",
        title="Errors from resampling",
        description="The images of one site are not independent. The paper resamples single images.",
        json_schema_extra=choices({"site": "Lesion sites", "image": "Single images, as in the paper"}),
    )
    samples: int = Field(default=10_000, ge=100, le=100_000, title="Bootstrap samples", description="For the errors.")
    seed: Seed = 0

    def resampling(self, cases: Cases, is_test: NDArray[np.bool_]) -> CaseResampling:
        units = cases.site if self.errors_by == "site" else np.arange(len(cases))
        absent, present = units[is_test & ~cases.is_present], units[is_test & cases.is_present]
        return CaseResampling(absent, present, self.samples, generator(self.seed, CASES, 1))


@dataclass(frozen=True, eq=False)
class Scores:
    """The last axes are the cases', and then (y, x)."""

    rating: NDArray[np.float32]
    mark_yx: NDArray[np.float32]
    at_site: NDArray[np.float32]  # the score where the lesion is, or would be

    def at(self, index: tuple[int, ...]) -> Scores:
        return Scores(self.rating[index], self.mark_yx[index], self.at_site[index])

    def misses_voxels(self, cases: Cases) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self.mark_yx - cases.centre_yx, axis=-1))

    def readings(self, cases: Cases, is_test: NDArray[np.bool_], radius_voxels: float) -> Readings:
        absent, present, rating = (
            is_test & ~cases.is_present,
            is_test & cases.is_present,
            self.rating.astype(np.float64),
        )
        return Readings(rating[absent], rating[present], self.misses_voxels(cases)[present] <= radius_voxels)


def training_cases(cases: Cases, settings: ObserverSettings) -> NDArray[np.bool_]:
    """Those that are set aside, by whole sites. Methods I and II set none aside."""
    if settings.observer == "cnpw" and settings.training != "iii":
        return np.zeros(len(cases), bool)
    sites = generator(settings.seed, CASES, 0).permutation(np.unique(cases.site))
    is_training = np.isin(cases.site, sites[: max(round(len(sites) * _SHARE_FOR_TRAINING[settings.observer]), 1)])
    if settings.observer == "cho" and is_training.sum() <= len(channel_set(settings.channels)) + 2:
        raise SettingError(
            "observer",
            f"{is_training.sum()} training images are too few for a CHO of {len(channel_set(settings.channels))} "
            "channels. Add lesions or scans, or choose the CNPW",
        )
    return is_training


def observe(
    differences: NDArray[np.float32],
    masks: NDArray[np.bool_],
    cases: Cases,
    is_training: NDArray[np.bool_],
    settings: ObserverSettings,
    shares_noise: bool = False,
) -> Scores:
    """From each case's f - b. If a site's images `shares_noise`, method II leaves out all of them."""
    centres, is_present = np.rint(cases.centre_yx).astype(np.int64), cases.is_present
    if settings.observer == "cho":
        seen = responses(differences, centres, settings.channels)
        rating = seen @ cho.hotelling_template(seen[is_training & ~is_present], seen[is_training & is_present])
        return Scores(rating.astype("f4"), cases.centre_yx.astype("f4"), rating.astype("f4"))
    trains = is_present & is_training if settings.training == "iii" else is_present
    profiles = np.zeros((len(cases), len(channel_set(settings.channels))))
    profiles[trains] = responses(differences[trains], centres[trains], settings.channels)
    apart = (cases.site if shares_noise else np.arange(len(cases))) if settings.training == "ii" else None
    scores = cnpw.score_maps(differences, cnpw.template_weights(profiles, trains, apart), settings.channels)
    highest, mark_yx = cnpw.search(scores, masks)
    return Scores(highest, mark_yx.astype("f4"), scores[np.arange(len(cases)), *centres.T])
