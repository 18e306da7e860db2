"""A normalisation by components. The efficiency of a pair of crystals is the product of all that are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.model.scan import Fingerprint


@dataclass(frozen=True, eq=False)
class Normalisation:
    crystals: NDArray[np.float32]  # (ring, crystal)
    ring_pairs: NDArray[np.float32] | None = None  # (ring1, ring2)
    radial: NDArray[np.float32] | None = None  # (slice, bin)
    interference: NDArray[np.float32] | None = None  # (view before mashing, bin); it repeats with each block
    dead_time_s: NDArray[np.float32] | None = None  # (paralysing and not, ring), as Siemens signs them
    # Siemens' convention: activity in Bq/ml = factor x positrons' counts per second, crystal pair and bin of path.
    calibration_factor: float | None = None
    system: str | None = None
    stored_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # of every component in its file
    sources: tuple[Path, ...] = ()
    opened_with: Mapping[str, Any] = field(default_factory=dict)

    def fingerprint(self) -> Fingerprint:
        parts = self.crystals, self.ring_pairs, self.radial, self.interference, self.dead_time_s
        content = b"".join(part.tobytes() for part in parts if part is not None)
        return Fingerprint.of(content + repr(self.calibration_factor).encode())
