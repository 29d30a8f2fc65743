from collections.abc import Sequence
from typing import Self

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import Mark, Pod
from ykreplay.replay.diagnosis.evidence import (
    STATED,
    Evidence,
    Story,
    as_it_is_now,
    full_names,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule

_NOT_YUNIKORN = ("runtime.", "panic", "sync.", "maps.", "zap.", "zapcore.")
_LAST_WORDS = "last words"


class Death(Evidence):
    run: int
    died: Mark
    message: str
    frames: list[str]
    last_words: Mark | None
    suspect: Pod | None
    swapping: bool  # the suspect is a placeholder whose replacement had begun
    partner: Pod | None

    @property
    def function(self) -> str:
        """A closure is known by the function that it stands in."""
        frame = next((frame for frame in self.frames if not frame.startswith(_NOT_YUNIKORN)), "")
        return next((part for part in reversed(frame.split(".")) if not part.removeprefix("func").isdecimal()), "")

    @property
    def key(self) -> str:
        return self.scope

    @property
    def label(self) -> str:
        return f"run {self.run}"

    @property
    def subjects(self) -> list[str | None]:
        return [self.suspect.uid, self.suspect.partner, self.suspect.application] if self.suspect else []

    @property
    def scope(self) -> str:
        return f"{self.function or self.message} {self.suspect.application if self.suspect and self.swapping else ''}"

    @property
    def stack(self) -> list[str]:
        return self.frames

    def tell(self) -> Story:
        pod, where = self.suspect, f" in {self.function}" if self.function else ""
        summary = f"the scheduler crashed{where}"
        chain = cite(self.died, f"the process dies{where}: {self.message}")
        chain += cite(self.last_words, "it logs that something impossible has happened")
        if pod is None:
            return Story(summary, chain)
        if not self.swapping:
            chain += cite(pod.changed, f"{pod.short} is the last pod that the scheduler works on")
            return Story(summary, chain, doubt=f"That {pod.short} had a part in it is a guess from the order of lines.")
        chain += cite(pod.phase_at if pod.recovered else None, f"placeholder {pod.short} is recovered")
        chain += cite(pod.replacing_at, f"{self.partner.short if self.partner else 'a real pod'} starts to replace it")
        chain += cite(pod.confirmed_at, f"the core begins the swap for {pod.short}, and never ends it")
        remedy = Remedy("delete-pods", "Delete these pods before the next start.", full_names(self.partner))
        return Story(f"{summary}, replacing a placeholder of {pod.application or 'an application'}", chain, remedy)

    @classmethod
    def summarise(cls, repeats: Sequence[Self], ongoing: bool) -> str:
        return repeats[0].tell().summary + (f" ({len(repeats)} times)" if len(repeats) > 1 else "")


class Crash(Rule):
    name = "crash"
    invariant = "The process does not panic or die of a fatal error."
    evidence = "The log of the run that died, with its standard error: `kubectl logs --previous`."
    remedy = Remedy(
        "look", "Report it with the stack. If it comes back after each start, delete the pods that it names."
    )
    effect = "Nothing is scheduled until the process has restarted and recovered."
    reports = (Death,)
    needs = (Fact.PROCESS,)
    after_kinds = (e.ProcessCrashed, e.Notice)

    def after(self, event: e.ProcessCrashed | e.Notice) -> None:
        if isinstance(event, e.ProcessCrashed):
            self._crashed(event, Mark(event.seq, event.time))
        elif event.level in ("DPANIC", "PANIC"):  # the core of 1.4 panics after writing one
            self.context.memory.notes[_LAST_WORDS] = Mark(event.seq, event.time)

    def _crashed(self, crash: e.ProcessCrashed, now: Mark) -> None:
        pods, words = self.state.pods, self.context.memory.notes.get(_LAST_WORDS)
        recent = [pod for pod in pods.values() if pod.changed.time >= now.time - SECOND]
        swapping = [pod for pod in recent if pod.confirmed_at and not pod.released]
        moved = (found for found in self.state.applications.values() if found.changed.time >= now.time - SECOND)
        suspects = swapping or recent or [pod for found in moved for pod in self.state.pods_of(found)]
        suspects = suspects or [pod for pod in pods.values() if pod.phase == "pending"]
        pod = max(suspects, key=lambda pod: (pod.confirmed_at or pod.changed).seq, default=None)
        partner = pods.get(pod.partner or "") if pod else None
        death = Death(
            pattern="died",
            first=(pod.recovered_at if pod and swapping else None) or now,
            run=self.state.run,
            died=now,
            message=crash.message,
            frames=crash.frames,
            last_words=words if words and words.time >= now.time - SECOND else None,
            suspect=pod and as_it_is_now(pod),
            swapping=bool(swapping),
            partner=partner and as_it_is_now(partner),
        )
        self.report(death, STATED)
