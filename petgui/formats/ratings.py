"""Readers' ratings: a long table with a row for each reading, or the input file of iMRMC."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from petgui.formats.source import Source, naming
from petgui.formats.table import Row, Table, as_csv, read_rows, split_lines, table_lines
from petgui.model.errors import InputError
from petgui.model.ratings import Ratings

MAX_READINGS = 2 * 10**7  # modalities x readers x cases

_ALIASES = {
    other: name
    for name, others in {
        "modality": "modality_id treatment test scheme",
        "reader": "reader_id observer",
        "case": "case_id",
        "rating": "score confidence",
        "correct": "localised localized found",
    }.items()
    for other in others.split()
}
_BEGIN = re.compile(r"\W*begin data\W*$", re.IGNORECASE)


def _imrmc_rows(lines: Sequence[str], first: int) -> Iterator[Row]:
    """Its rows are reader, case, modality and score. Those of the reader 'truth' or -1 give each case's truth."""
    body = ["\n"] * first + list(lines[first:])
    rows = max((split_lines(body, separator) for separator in ";\t,"), key=lambda rows: len(rows and rows[0][1]))
    if short := [line for line, row in rows if len(row) < 4 or "".join(row[4:])]:
        raise InputError(f"line {short[0]} should hold a reader, a case, a modality and a score")
    truths: dict[str, str] = {}
    for line, (reader, case, _, score, *_) in rows:
        if reader.lower() in ("truth", "-1") and truths.setdefault(case.casefold(), score) != score:
            raise InputError(f"line {line}: case {case} is given two different truths")
    for line, (reader, case, modality, score, *_) in rows:
        if case.casefold() not in truths:
            raise InputError(f"line {line}: case {case} has no truth row")
        if reader.lower() not in ("truth", "-1"):
            cells = {"modality": modality, "reader": reader, "case": case, "rating": score}
            yield Row(line, cells | {"truth": truths[case.casefold()]})


def _numbered(labels: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """In the order of their first use. Letter case tells none apart."""
    known: dict[str, tuple[int, str]] = {}
    numbers = [known.setdefault(label.casefold(), (len(known), label))[0] for label in labels]
    return tuple(label for _, label in known.values()), numbers


def _ratings(rows: Sequence[Row], is_simulated: bool) -> Ratings:
    if not rows:
        raise InputError("it holds no ratings")
    (modalities, readers, cases), places = zip(
        *(
            _numbered([row.label(name) if name in row.cells else "1" for row in rows])
            for name in ("modality", "reader", "case")
        ),
        strict=True,
    )
    shape = len(modalities), len(readers), len(cases)
    if np.prod(shape, dtype=float) > MAX_READINGS:
        raise InputError(
            f"{' x '.join(map(str, shape))} modalities, readers and cases are over the limit of {MAX_READINGS:,}"
        )
    rating, is_found, lines = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, np.int32)
    truths: dict[int, tuple[bool, int]] = {}
    has_marks = any(row.text("correct") for row in rows)
    for row, place in zip(rows, zip(*places, strict=True), strict=True):
        who = f"reader {readers[place[1]]}, case {cases[place[2]]}, modality {modalities[place[0]]}"
        if lines[place]:
            raise InputError(f"lines {lines[place]} and {row.line} are duplicates: both rate {who}")
        if not row.text("rating"):
            raise InputError(f"line {row.line}: the rating is missing for {who}")
        is_present, line = truths.setdefault(place[2], (row.is_yes("truth"), row.line))
        if is_present != row.is_yes("truth"):
            raise InputError(f"lines {line} and {row.line} disagree on the truth of case {cases[place[2]]}")
        lines[place], rating[place] = row.line, row.number("rating")
        is_found[place] = has_marks and is_present and row.is_yes("correct")
    is_simulated |= any(row.text("simulated") and row.is_yes("simulated") for row in rows)
    present = np.array([truths[case][0] for case in range(len(cases))])
    return Ratings(modalities, readers, cases, present, rating, is_found if has_marks else None, is_simulated)


def read_ratings(path: Path) -> Ratings:
    with naming(path.name):
        lines = table_lines(Source(path))
        begin = next((number for number, line in enumerate(lines) if _BEGIN.match(line)), None)
        if begin is not None:
            return _ratings(list(_imrmc_rows(lines, begin + 1)), "simulated" in "".join(lines[:begin]).lower())
        needed, optional = ("reader", "case", "truth", "rating"), ("modality", "correct", "simulated")
        return _ratings(read_rows(lines, needed, optional, _ALIASES), False)


def as_long_csv(ratings: Ratings) -> str:
    rows: Table = [["reader", "modality", "case", "truth", "rating", "correct", "simulated"]]
    for modality, reader, case in np.argwhere(np.isfinite(ratings.rating)).tolist():
        is_present, place = bool(ratings.is_present[case]), (modality, reader, case)
        found = int(ratings.is_found[place]) if ratings.is_found is not None and is_present else None
        names = ratings.readers[reader], ratings.modalities[modality], ratings.cases[case]
        rows.append([*names, int(is_present), float(ratings.rating[place]), found, int(ratings.is_simulated)])
    return as_csv(rows)


def as_imrmc(ratings: Ratings) -> str:
    """RJafroc needs numbers for names. A lesion that was not found scores below all else, so the area is the LROC's."""
    scores, lines = (
        ratings.rating.copy(),
        ["Simulated ratings, given by a script" if ratings.is_simulated else "Ratings"],
    )
    if ratings.is_found is not None:
        scores[np.isfinite(scores) & ratings.is_present & ~ratings.is_found] = np.nanmin(scores) - 1
        lines.append("Lesions that were not found have the lowest score, so each area is that of the LROC curve")
    for kind, names in [("Modality", ratings.modalities), ("Reader", ratings.readers)]:
        lines += [f"{kind} {number} is {re.sub(r'[\s:,;]+', ' ', name)}" for number, name in enumerate(names, 1)]
    sizes = (~ratings.is_present).sum(), ratings.is_present.sum(), len(ratings.readers), len(ratings.modalities)
    lines += [*(f"{key}:{size}" for key, size in zip(("N0", "N1", "NR", "NM"), sizes, strict=True)), "BEGIN DATA:"]
    lines += [f"-1,{case},0,{int(truth)}" for case, truth in enumerate(ratings.is_present, 1)]
    lines += [f"{r + 1},{c + 1},{m + 1},{scores[m, r, c]:.12g}" for m, r, c in np.argwhere(np.isfinite(scores))]
    return "\n".join(lines) + "\n"


RATINGS_TYPES: dict[str, tuple[str, Callable[[Ratings], str]]] = {
    ".csv": ("A row for each reading", as_long_csv),
    ".imrmc": ("For iMRMC and RJafroc", as_imrmc),
}
