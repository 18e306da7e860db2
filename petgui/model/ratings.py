"""What readers said of cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Ratings:
    """Arrays are by (modality, reader, case). A higher rating is more suspicious, and NaN was not read."""

    modalities: tuple[str, ...]
    readers: tuple[str, ...]
    cases: tuple[str, ...]
    is_present: NDArray[np.bool_]  # by case
    rating: NDArray[np.float64]
    is_found: NDArray[np.bool_] | None = None  # whether the mark lay on the lesion; None in a ROC study
    is_simulated: bool = False  # a script gave some or all of them, and not a person

    @property
    def figure_name(self) -> str:
        return "ROC area" if self.is_found is None else "LROC area"
