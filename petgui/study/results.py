"""The stored answers of the four clinical jobs. Each holds all that its report shows, and no name, ID or date."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from petgui.analysis.findings import Findings
from petgui.analysis.nema import PhantomCheck
from petgui.analysis.response import FollowUp
from petgui.analysis.shortening import ShorterScan
from petgui.model.packed import Record
from petgui.study.folder import Study, unused_name
from petgui.study.item import Item, versions

Answer = Findings | FollowUp | ShorterScan | PhantomCheck
TITLES = {"suv": "SUV", "follow-up": "Follow-up", "shorter-scan": "Shorter scan", "phantom": "Phantom check"}


def _kind(answer: Any) -> str:
    return str(answer.get("kind") if isinstance(answer, dict) else answer.kind)


class ResultRecord(Record):
    label: str
    answer: Annotated[
        Annotated[Findings, Tag("suv")]
        | Annotated[FollowUp, Tag("follow-up")]
        | Annotated[ShorterScan, Tag("shorter-scan")]
        | Annotated[PhantomCheck, Tag("phantom")],
        Discriminator(_kind),
    ]
    versions: dict[str, str]


class Result(Item[ResultRecord]):
    SECTION, NOUN, RECORD = "results", "result", ResultRecord


def store_result(study: Study, answer: Answer) -> str:
    """Beside any earlier one. Returns its name."""
    with study.writing():
        label = unused_name(TITLES[answer.kind], [each.label for each in Result.all_in(study)])
        with Result.adding(study, ResultRecord(label=label, answer=answer, versions=versions())):
            return label
