"""GATE's coincidences in ROOT. They hold no geometry, so each hit goes to the nearest crystal of a given scanner."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import uproot
from numpy.typing import NDArray

from petgui.formats.coincidences import PIECE_EVENTS, Pairs, check_sortable, in_time_order, scan_of_pairs
from petgui.formats.crystals import Positions, aligned, fitted_scanner, places_of
from petgui.formats.entry import Entry
from petgui.formats.interfile.geometry import read_scanner
from petgui.formats.interfile.header import Header
from petgui.formats.opening import NeedsGeometry, OpenSettings
from petgui.formats.scanners import description_of, inline
from petgui.formats.signatures import ROOT
from petgui.formats.source import Source, decoding
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner

_POSITIONS = [f"globalPos{axis}{photon}" for photon in "12" for axis in "XYZ"]
_LEVELS = ("gantryID", "rsectorID", "blockID", "moduleID", "submoduleID", "crystalID", "layerID")
_STAND_IN = Scanner("stand-in", 1, 8, 100, 1)

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Tree:
    source: Source
    key: str
    entries: int
    branches: frozenset[str]
    is_prompts: bool

    def pieces(self, names: list[str], most: int | None = None) -> Iterator[Columns]:
        if missing := set(names) - self.branches:
            raise InputError(f"its coincidences lack the branch {min(missing)}. Have GATE write it")
        with _opened(self.source) as file:
            # Each basket is unpacked whole, so pieces end where baskets do.
            ends, first = getattr(file[self.key][names[0]], "entry_offsets", range(0, self.entries, PIECE_EVENTS)), 0
            for stop in [*ends, self.entries] if most is None else [min(most, self.entries)]:
                if stop <= first or first + PIECE_EVENTS > stop < min(most or self.entries, self.entries):
                    continue
                found = file[self.key].arrays(names, entry_start=first, entry_stop=stop, library="np")
                columns = {
                    name: np.asarray(found[name], np.float64 if "time" in name else np.float32) for name in names
                }
                if len({each.shape for each in columns.values()}) > 1 or columns[names[0]].ndim != 1:
                    raise InputError("it is damaged: its branches differ in length")
                first = stop
                yield columns


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with source.open() as stream, decoding("ROOT"), uproot.open(stream, array_cache=None) as file:
        yield file


def _trees(source: Source) -> list[_Tree]:
    """Of several sorters' prompts, that with GATE's usual name."""
    with _opened(source) as file:
        keys = [key for key, kind in file.classnames(cycle=False).items() if kind in ("TTree", "ROOT::RNTuple")]
        trees = [
            _Tree(source, key, int(file[key].num_entries), frozenset(file[key].keys()), "delay" not in key.lower())
            for key in sorted(keys, key=lambda key: key != "Coincidences")
        ]
    trees = [tree for tree in trees if "time1" in tree.branches or _POSITIONS[0] in tree.branches]
    return [tree for kind in (True, False) for tree in [each for each in trees if each.is_prompts == kind][:1]]


def _hits_mm(columns: Columns) -> Positions:
    """Both photons of the first event, then of the second, and so on."""
    return np.column_stack([columns[name] for name in _POSITIONS]).reshape(-1, 3)


def _measured(tree: _Tree) -> Scanner | None:
    """From the mean position of the hits in each crystal. It is only a proposal."""
    names = [f"{level}{photon}" for photon in "12" for level in _LEVELS if {f"{level}1", f"{level}2"} <= tree.branches]
    for columns in tree.pieces(_POSITIONS + names, PIECE_EVENTS // 4):
        hits_mm, crystals = _hits_mm(columns), np.zeros(2 * len(columns[_POSITIONS[0]]), np.int64)
        for first, second in zip(names, names[len(names) // 2 :], strict=False):
            values, numbers = np.unique(np.column_stack([columns[first], columns[second]]).ravel(), return_inverse=True)
            crystals = np.unique(crystals * len(values) + numbers, return_inverse=True)[1]
        centres_mm = np.column_stack([np.bincount(crystals, along) / np.bincount(crystals) for along in hits_mm.T])
        with suppress(InputError):
            found = fitted_scanner("measured from the hits", centres_mm, is_complete=False)
            is_centred = abs((found.axial_origin_mm or 0) - found.axial_centre_mm) < found.slice_mm / 2
            return replace(found, axial_origin_mm=None if is_centred else found.axial_origin_mm)
    return None


def _scan(trees: list[_Tree], scanner: Scanner, energy_kev: tuple[float, float] | None) -> Scan:
    total, energies = sum(tree.entries for tree in trees), ["energy1", "energy2"] * bool(energy_kev)
    check_sortable(total)

    def parts(progress: Progress) -> Iterator[tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64]]]:
        for tree in trees:
            for columns in tree.pieces([*_POSITIONS, "time1", *energies]):
                is_kept, (low, high) = np.ones(len(columns["time1"]), bool), energy_kev or (0, 0)
                for name in energies:
                    is_kept &= (columns[name] >= low / 1000) & (columns[name] <= high / 1000)
                time_ms = (1000 * np.nan_to_num(columns["time1"][is_kept], nan=-1).clip(-1, 1e9)).astype(np.int64)
                places = places_of(scanner, _hits_mm(columns)).reshape(-1, 2)[is_kept]
                yield places, np.full(len(places), tree.is_prompts), time_ms
                progress.advance(len(is_kept) / total)

    def read_pairs(progress: Progress) -> Iterator[Pairs]:
        return in_time_order(parts(progress))

    return scan_of_pairs(scanner, read_pairs, list(dict.fromkeys(tree.source for tree in trees)), energy_kev)


def entries(source: Source) -> list[Entry]:
    """`source` is the ROOT file, or STIR's .hroot beside it, which describes the scanner."""
    data = source if source.start(len(ROOT)) == ROOT else Header(source).data_file()
    return [Entry(data.path, data.name, partial(_read, data))]


def _stirs_scanner(source: Source) -> Scanner | None:
    for other in source.neighbours():
        if other.name.lower().endswith(".hroot"):
            header = Header(other)
            if other.beside(header.text("name of data file")) == source:
                return read_scanner(header, None)
    return None


def _read(source: Source, settings: OpenSettings, progress: Progress) -> Scan:
    trees = _trees(source)
    if not (trees and trees[0].is_prompts and trees[0].entries):
        raise InputError("it is ROOT, but holds no coincidences of GATE's. Turn on its coincidence output")
    name = re.sub(r"(?i)\.coincidences\.root$", ".delay.root", source.name)
    if name != source.name and len(trees) == 1 and (delayeds := source.beside(name)):
        trees += [replace(tree, is_prompts=False) for tree in _trees(delayeds)[:1]]
    if scanner := settings.chosen_scanner() or _stirs_scanner(source):
        (start,) = trees[0].pieces(_POSITIONS, 50_000)
        return _scan(trees, aligned(scanner, _hits_mm(start)), settings.energy_kev)
    measured = _measured(trees[0])
    hint = f". Its hits suggest --scanner '{inline(description_of(measured))}'" if measured else " (--scanner)"
    raise NeedsGeometry(
        f"GATE's files do not describe their scanner. Choose one{hint}",
        lambda progress: _scan(trees, _STAND_IN, settings.energy_kev),
        measured,
        is_raw=True,
    )
