"""One life, as the search for a cause sees it: every step of a pod, an application or a node in one run."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.resources import Resource, format_resource
from ykreplay.fsm.state import Mark, Pod
from ykreplay.replay.diagnosis.drift import Book
from ykreplay.replay.diagnosis.findings import Link

LifeKind = Literal["pod", "application", "node", "foreign pod"]

# How much a trait says by itself. Nearly every life has the `usual` ones, and the `incidental` ones tell only where
# or whose a life was, or are messages whose meaning is not known.
Rank = Literal["notable", "incidental", "usual"]

UNNAMED = "unnamed"  # begins the key of a foreign pod whose lines give only its node and size

NO_BOOKS = frozenset[Book]()


class Trait(Struct, frozen=True, gc=False):
    """Something that lives can share: a step, or a property. `{}` in its words stands for the one that has it."""

    words: str
    rank: Rank = "notable"
    listed: bool = False  # only a pod list shows it, so it is unknown of a pod that was deleted earlier
    is_borrowed: bool = False  # it happened to the life's application, node or placeholder, or to the whole cluster
    repeats: "Trait | None" = None  # the step that it takes once more

    @property
    def is_message(self) -> bool:
        return '"' in self.words

    def of(self, who: str) -> str:
        return self.words.replace("{}", who, 1)


class LifeStep(Struct, gc=False):
    trait: Trait
    seq: int
    time: int
    books: frozenset[Book] = NO_BOOKS  # those that count the life after this step
    detail: str = ""
    amount: Resource | None = None  # what it changes, where that is not the life's whole size
    caused_by: Link | None = None  # a step in another life, where the line itself does not name that
    line: int = 0  # of a message that is no event, and follows the one at `seq`

    @property
    def mark(self) -> Mark:
        return Mark(self.seq, self.time)

    def in_words(self, who: str) -> str:
        text = self.trait.of(who)
        return f"{text} ({self.detail})" if self.detail else text

    def link(self, who: str) -> Link:
        return Link(self.seq, self.time, self.in_words(who), line=self.line)


@dataclass(eq=False, slots=True)
class Life:
    kind: LifeKind
    key: str  # the UID of a pod, and the name of anything else
    run: int
    steps: list[LifeStep] = field(default_factory=list)
    seen_from_start: bool = False
    end: int = 0  # for an application, the position at which the core ended it
    books_before: frozenset[Book] = NO_BOOKS  # those that counted it before its first step
    # Of a pod
    pod: Pod | None = None
    info: PodInfo | None = None
    application: "Life | None" = None
    partner: "Life | None" = None  # its placeholder, or the pod that replaces it
    # Of a foreign pod
    host: str | None = None
    counted: Resource | None = None
    # Of an application
    queue_path: str | None = None
    owner: str | None = None
    pods: list["Life"] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The shortest that a reader can look up."""
        if self.pod:
            return self.pod.short
        if self.is_unnamed:
            return f"a foreign pod with {format_resource(self.size)}"
        return (self.info.name if self.info else self.key).rpartition("/")[2]

    @property
    def is_unnamed(self) -> bool:
        return self.info is None and self.key.startswith(f"{UNNAMED} ")

    @property
    def identifiers(self) -> list[str]:
        """By which a script can look it up: its own, and its application's."""
        if self.is_unnamed:
            return []
        own = self.info.uid if self.info and self.kind == "foreign pod" else self.key
        return [own, self.application.key] if self.application else [own]

    @property
    def size(self) -> Resource | None:
        if self.pod:
            return self.pod.resource
        return self.counted or (self.info.resource if self.info else None)

    @property
    def node(self) -> str | None:
        if self.kind == "node":
            return self.key
        return self.pod.node if self.pod else self.host

    @property
    def queue(self) -> str | None:
        return (self.application or self).queue_path

    @property
    def user(self) -> str | None:
        return (self.application or self).owner

    @property
    def books(self) -> frozenset[Book]:
        return self.steps[-1].books if self.steps else self.books_before

    @property
    def family(self) -> "Life":
        """The pods of one application are alike in most things, so together they count as one witness."""
        return self.application or self

    def was_in(self, book: Book) -> bool:
        return book in self.books_before or any(book in step.books for step in self.steps)

    def moves(self, book: Book) -> tuple[list[LifeStep], list[LifeStep]]:
        """The steps with which it entered that book, and those with which it left."""
        entries: list[LifeStep] = []
        exits: list[LifeStep] = []
        counted = book in self.books_before
        for step in self.steps:
            if (book in step.books) != counted:
                counted = not counted
                (entries if counted else exits).append(step)
        return entries, exits
