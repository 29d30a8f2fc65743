from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import Mark, Pod
from ykreplay.replay.diagnosis.findings import Link, Violation, cite
from ykreplay.replay.diagnosis.rules.base import SHIM_LOG, Rule, names

_NOT_YUNIKORN = ("runtime.", "panic", "sync.", "maps.", "zap.", "zapcore.")


class Crash(Rule):
    name = "crash"
    invariant = "The process does not panic or die of a fatal error."
    evidence = "The log of the run that died, with its standard error: `kubectl logs --previous`."
    advice = "Report it with the stack. If it comes back after each start, delete the pods that it names."
    after_kinds = (e.ProcessCrashed, e.Notice)

    def after(self, event: e.ProcessCrashed | e.Notice) -> None:
        if isinstance(event, e.ProcessCrashed):
            self._crashed(event, Mark(event.seq, event.time))
        elif event.level in ("DPANIC", "PANIC"):  # the core of 1.4 panics after writing one
            self.checker.memory.notes["last words"] = Mark(event.seq, event.time)

    def _crashed(self, crash: e.ProcessCrashed, now: Mark) -> None:
        function = next((frame for frame in crash.frames if not frame.startswith(_NOT_YUNIKORN)), None)
        where = f" in {function.rpartition('.')[2]}" if function else ""
        summary, first, doubt = f"the scheduler crashed{where}", now, ""
        chain = cite(now, f"the process dies{where}: {crash.message}")
        if (words := self.checker.memory.notes.get("last words")) and words.time >= now.time - SECOND:
            chain += cite(words, "it logs that something impossible has happened")
        pods = self.state.pods.values()
        recent = [pod for pod in pods if pod.changed.time >= now.time - SECOND]
        swapping = [pod for pod in recent if pod.confirmed_at and not pod.released]
        suspects = swapping or recent or [pod for pod in pods if pod.phase == "pending"]
        pod = max(suspects, key=lambda pod: (pod.confirmed_at or pod.changed).seq, default=None)
        if pod and swapping:
            summary += f", replacing a placeholder of {pod.application or 'an application'}"
            chain += self._swap(pod)
            first = pod.recovered_at or now
        elif pod:
            chain += cite(pod.changed, f"{pod.short} is the last pod that the scheduler works on")
            doubt = f"That {pod.short} had a part in it is a guess from the order of lines."
        subjects = names(pod.uid, pod.partner, pod.application) if pod else []
        about = {"key": str(now.seq), "label": f"run {self.state.run}", "subjects": subjects}
        scope = f"{function or crash.message} {pod.application if pod and swapping else ''}"
        self.report("died", summary, first, chain, scope=scope, doubt=doubt, frames=crash.frames, **about)

    def _swap(self, placeholder: Pod) -> list[Link]:
        real = self.state.pods.get(placeholder.partner or "")
        return (
            cite(
                placeholder.phase_at if placeholder.recovered else None, f"placeholder {placeholder.short} is recovered"
            )
            + cite(placeholder.replacing_at, f"{real.short if real else 'a real pod'} starts to replace it")
            + cite(placeholder.confirmed_at, f"the core begins the swap for {placeholder.short}, and never ends it")
        )

    def summarise(self, violations: list[Violation]) -> str:
        return violations[0].summary + (f" ({len(violations)} times)" if len(violations) > 1 else "")

    def missing(self, kinds: set[str]) -> str | None:
        return None if kinds & {"TaskMoved", "Heartbeat", "ProcessCrashed", "RecoveryStarted"} else SHIM_LOG
