from eventstore import events as e
from eventstore.times import SECOND
from fsm.state import Mark, Pod
from replay.findings import Link, Violation, cite
from replay.rules.base import SHIM_LOG, Rule, names

_GO_RUNTIME = ("runtime.", "panic", "sync.", "maps.")


class Crash(Rule):
    name = "crash"
    invariant = "The process does not panic or die of a fatal error."
    evidence = "The log of the run that died, with its standard error: `kubectl logs --previous`."
    advice = "Report it with the stack. If it comes back after each start, delete the pods that it names."
    after_kinds = (e.ProcessCrashed,)

    def after(self, crash: e.ProcessCrashed) -> None:
        now = Mark(crash.seq, crash.time)
        function = next((frame for frame in crash.frames if not frame.startswith(_GO_RUNTIME)), None)
        where = f" in {function.rpartition('.')[2]}" if function else ""
        chain = cite(now, f"the process dies{where}: {crash.message}")
        recent = [pod for pod in self.state.pods.values() if pod.changed.time >= crash.time - SECOND]
        swapping = [pod for pod in recent if pod.confirmed_at and not pod.released]
        pod = max(swapping or recent, key=lambda pod: (pod.confirmed_at or pod.changed).seq, default=None)
        summary, subjects, first, doubt = f"the scheduler crashed{where}", [], now, ""
        if pod and swapping:
            summary += f", replacing a placeholder of {pod.application or 'an application'}"
            chain += self._swap(pod)
            subjects = names(pod.uid, pod.partner, pod.application)
            first = pod.phase_at if pod.recovered and pod.phase_at else now
        elif pod:
            chain += cite(pod.changed, f"{pod.short} is the last pod that the log names")
            subjects = names(pod.uid, pod.application)
            doubt = f"That {pod.short} had a part in it is a guess from the order of lines."
        scope = f"{function or crash.message} {pod.application if pod and swapping else ''}"
        label = f"run {self.state.run}"
        self.report(
            Violation(
                "died",
                str(crash.seq),
                label,
                summary,
                first,
                chain,
                subjects,
                scope=scope,
                doubt=doubt,
                frames=crash.frames,
            )
        )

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
