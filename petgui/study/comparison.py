"""Sets runs beside a reference: their errors in a region, and the tests of Lartizien et al."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.analysis import agreement, significance
from petgui.analysis.agreement import STATISTICS, Error, Noise, Samples
from petgui.analysis.significance import Friedman, Outcome
from petgui.model.errors import InputError
from petgui.model.region import Region
from petgui.study.run import Maps

TARGETS_PERCENT = (20, 10, 5)
_MOST_VALUES_READ = 2_000_000  # of each run, to judge its replicate noise
_LEAST_REPLICATES_FOR_NOISE = 4


@dataclass(frozen=True, eq=False)
class Tests:
    samples: int
    friedman: Friedman
    box_m: Outcome | None
    brown_forsythe: Outcome | None


@dataclass(frozen=True, eq=False)
class Comparison:
    runs: tuple[Maps, ...]  # the reference first
    region: Region
    voxels: int
    planes: tuple[int, ...]  # that hold them
    pools_planes: bool
    tests_whole_planes: bool
    errors: tuple[dict[str, Error], ...]  # of each run after the reference, by statistic
    errors_by_plane: tuple[dict[str, Error], ...]  # the same, with no pooling
    floor: dict[str, Noise | None]  # between the reference and another like it
    tests: dict[str, Tests]  # empty for a single sample
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        return [run.record.short_label for run in self.runs]

    def scans_needed(self) -> dict[str, dict[int, int]]:
        """By statistic and target. Empty unless SNP stands beside repeated scans, with replicates in the region."""
        mixed = [
            (run.record.scans, errors)
            for run, errors in zip(self.runs[1:], self.errors, strict=True)
            if run.record.settings["resample"] == "snp" and errors["mean"].noise
        ]
        if not mixed or self.runs[0].record.settings["resample"] != "repeats":
            return {}
        return {
            name: {
                target: agreement.scans_needed([(scans, errors[name]) for scans, errors in mixed], name, target)
                for target in TARGETS_PERCENT
            }
            for name in STATISTICS
        }

    def summary(self, short_labels: bool = False) -> dict[str, Any]:
        """Plain values, fit for JSON. What is undefined is None."""
        labels = self.labels if short_labels else [run.record.label for run in self.runs]
        runs = {
            label: {
                **{f"{name}_bias_percent": errors[name].bias_percent for name in STATISTICS},
                **{f"{name}_rms_percent": errors[name].rms_percent for name in STATISTICS},
                **{f"{name}_rms_per_plane_percent": by_plane[name].rms_percent for name in STATISTICS},
                **_about(run),
            }
            for label, run, errors, by_plane in zip(
                labels[1:], self.runs[1:], self.errors, self.errors_by_plane, strict=True
            )
        }
        floor = {f"{name}_rms_percent": noise and noise.rms_percent for name, noise in self.floor.items()}
        needed = {
            name: {f"within_{target}_percent": scans for target, scans in by_target.items()}
            for name, by_target in self.scans_needed().items()
        }
        return {
            "reference": {"run": labels[0], **_about(self.runs[0])},
            "region": {"name": self.region.name, "voxels": self.voxels, "planes": len(self.planes)},
            "pools_planes": self.pools_planes,
            "runs": runs,
            "two_references_would_differ_by": floor,
            "tests": {name: _tests_summary(self.tests[name], labels) if self.tests else None for name in STATISTICS},
            "snp_scans_needed": needed or None,
        }


def _about(run: Maps) -> dict[str, Any]:
    counts = {
        name: {"mean": float(values.mean()), "sd": float(values.std(ddof=1))} if len(values) else None
        for name, values in zip(("total_counts", "max_bin"), run.bin_counts.T, strict=True)
    }
    return {"scans": run.record.scans, "replicates": run.replicates, **counts}


def _tests_summary(tests: Tests, labels: Sequence[str]) -> dict[str, Any]:
    ranks = tests.friedman
    return {
        "voxels": tests.samples,
        "friedman": {"chi_square": ranks.chi_square, "p": ranks.p, "kendall_w": ranks.kendall_w},
        "rank_sums": dict(zip(labels, ranks.rank_sums.tolist(), strict=True)),
        "ssd": ranks.smallest_difference,
        "equivalent": [
            [labels[first], labels[second]]
            for first, second in combinations(range(len(labels)), 2)
            if ranks.is_equivalent(first, second)
        ],
        "box_m": tests.box_m and asdict(tests.box_m),
        "brown_forsythe": tests.brown_forsythe and asdict(tests.brown_forsythe),
    }


def compare(runs: Sequence[Maps], region: Region, pools_planes: bool, tests_whole_planes: bool) -> Comparison:
    """The first run is the reference."""
    _check_comparable(runs)
    reference = runs[0]
    # An error in percent needs a reference that is not zero.
    is_defined = (reference.mean != 0) & (reference.variance > 0)
    if not is_defined.any():
        raise _zero_reference(reference, "everywhere")
    mask = region.mask(reference.record.grid, reference.mean)
    if not mask.any():
        raise InputError(
            f"The region '{region.name}' is empty: it holds no voxel of '{reference.record.label}'. "
            "Move it into the image, or make it larger"
        )
    if not (mask & is_defined).any():
        raise _zero_reference(reference, f"throughout the region '{region.name}'")
    notes = _doubts(runs, mask, is_defined)
    mask &= is_defined
    samples, has_plane = _samples(reference, mask, pools_planes), np.asarray(mask.any(axis=(1, 2)))
    noises = [_noise(run, reference, samples) for run in runs]
    tested = _samples(reference, is_defined & has_plane[:, None, None], pools_planes) if tests_whole_planes else samples
    if len(tested) < 2:
        notes.append("The tests need at least two voxels in a plane, and the region has one.")

    def errors(of: Samples, noises: Sequence[dict[str, Noise]]) -> tuple[dict[str, Error], ...]:
        truths = {name: of.taken_from(getattr(reference, name)) for name in STATISTICS}
        return tuple(
            {
                name: agreement.error(
                    of.taken_from(getattr(run, name)), truth, own[name] + noises[0][name] if own and noises[0] else None
                )
                for name, truth in truths.items()
            }
            for run, own in zip(runs[1:], noises[1:], strict=True)
        )

    found = errors(samples, noises)
    return Comparison(
        tuple(runs),
        region,
        int(mask.sum()),
        tuple(np.flatnonzero(has_plane).tolist()),
        pools_planes,
        tests_whole_planes,
        found,
        errors(Samples.of(mask, False), [{}] * len(runs)) if pools_planes else found,
        {name: noises[0][name] + noises[0][name] if noises[0] else None for name in STATISTICS},
        {name: _tests(runs, name, tested) for name in STATISTICS if len(tested) > 1},
        tuple(notes),
    )


def _samples(reference: Maps, mask: NDArray[np.bool_], pools_planes: bool) -> Samples:
    samples = Samples.of(mask, pools_planes)
    return samples.kept(samples.taken_from(reference.mean) != 0)


def _zero_reference(reference: Maps, where: str) -> InputError:
    return InputError(
        f"The reference '{reference.record.label}' is zero {where}, in its mean or its variance, so an error in "
        "percent of it has no meaning. Choose another region or reference"
    )


def _check_comparable(runs: Sequence[Maps]) -> None:
    if len(runs) < 2:
        raise InputError("A comparison needs at least two runs: a reference, and another to set beside it")
    first = runs[0].record
    for run in runs:
        record = run.record
        if not record.grid.matches(first.grid):
            is_moved = record.grid.describe() == first.grid.describe()
            raise InputError(
                f"The runs are on different grids. '{first.label}' has {first.grid.describe()}, and '{record.label}' "
                f"{'the same in another place' if is_moved else record.grid.describe()}. Leave one out, or run it "
                "again on the other's grid"
            )
        if run.replicates < 2:
            raise InputError(
                f"The run '{record.label}' has fewer than two replicates so far. Resume it, or leave it out"
            )


def _doubts(runs: Sequence[Maps], mask: NDArray[np.bool_], is_defined: NDArray[np.bool_]) -> list[str]:
    reference, notes = runs[0], list(runs[0].record.notes)
    if left_out := np.count_nonzero(mask & ~is_defined):
        notes.append(f"{left_out:,} of the region's voxels are zero in the reference, and are left out.")
    inside = mask & is_defined
    if faint := np.count_nonzero(reference.mean[inside] < 2 * reference.sd[inside] / reference.replicates**0.5):
        notes.append(
            f"In {faint:,} of the region's voxels the reference's mean is within its own noise of zero, so "
            "percentages of it can be very large."
        )
    if len({run.record.units for run in runs}) > 1:
        notes.append("The runs are in different units, so their biases say little.")
    for run in (run for run in runs[1:] if len(run.bin_counts) and len(reference.bin_counts)):
        ratio = run.bin_counts[:, 0].mean() / max(reference.bin_counts[:, 0].mean(), 1)
        if abs(ratio - 1) > 0.1:
            notes.append(f"'{run.record.label}' has {ratio:.2g} times the reference's counts, so it is another scan.")
    return notes


def _noise(run: Maps, reference: Maps, samples: Samples) -> dict[str, Noise]:
    """From an even choice among the samples whose replicates were kept. Empty if there are none."""
    samples = samples.kept(samples.pooled(np.isin(samples.voxels_zyx[:, 0], run.kept_planes())) == 1)
    if not len(samples) or run.replicates < _LEAST_REPLICATES_FOR_NOISE:
        return {}
    step = len(samples.voxels_zyx) * run.replicates // _MOST_VALUES_READ + 1
    samples = samples.kept(np.arange(len(samples)) % step == 0)
    replicates = run.run.replicates_at(samples.voxels_zyx, run.blocks)
    scales = {"mean": 1, "variance": run.record.variance_scale}
    return {
        name: agreement.replicate_noise(replicates, samples, name, samples.taken_from(getattr(reference, name)) / scale)
        for name, scale in scales.items()
    }


def _tests(runs: Sequence[Maps], statistic: str, samples: Samples) -> Tests:
    images = np.array([samples.taken_from(getattr(run, statistic)) for run in runs])
    return Tests(
        len(samples), significance.friedman(images), significance.box_m(images), significance.brown_forsythe(images)
    )
