from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MINUTE, SECOND
from ykreplay.fsm.state import Application, Mark, Pod
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, GRACE, PATIENCE, SHIM_LOG, Rule, latest, warning
from ykreplay.replay.scheduling.obstacles import is_gone

# States that the core's own timer ends.
_TIMERS = {"Completing": 30 * SECOND, "Starting": 5 * MINUTE}


class ApplicationState(Rule):
    name = "application-state"
    invariant = (
        "An application's state fits what it holds, one that should move on does, "
        "and a restart does not reject one whose pods are running."
    )
    evidence = "The log, event records or a state dump. For a rejection on restart, the log of the run before it too."
    advice = "Delete the application's pods and submit it under a new id, or restart the scheduler."
    after_kinds = (e.ApplicationRejected, e.ApplicationMoved)

    def after(self, event: e.ApplicationRejected | e.ApplicationMoved) -> None:
        if isinstance(event, e.ApplicationMoved) and event.to_state not in ("Completed", "Rejected"):
            return
        application = self.state.applications.get(event.application or "")
        if application is None:
            return
        now = Mark(event.seq, event.time)
        if application.state == "Rejected":
            self._rejected(application, now)
        elif application.state == "Completed" and self.state.shim_visible:
            self._completed(application, now)

    def _completed(self, application: Application, now: Mark) -> None:
        if running := [pod for pod in self._real(application, "allocated") if self._is_certain(pod)]:
            chain = self._holding(running) + cite(now, f"{application.id} becomes Completed all the same")
            summary = f"{application.id} is Completed while {running[0].label} runs"
            self._report(application, "ended-early", summary, now, chain, running)

    def _is_certain(self, pod: Pod) -> bool:
        return latest(pod.phase_at).seq >= self.state.known_since.seq

    def _rejected(self, application: Application, now: Mark) -> None:
        remembered = self.state.remembered
        running = [pod for pod in self.state.pods_of(application) if pod.uid in remembered or pod.task == "Bound"]
        running = [pod for pod in running if not is_gone(pod)]
        if not running and not application.recovering:
            return
        chain = cite(application.state_at, f"after the restart, the core rejects {application.id}")
        chain += cite(now if application.rejection else None, application.rejection[:200])
        for pod in running[:5]:
            chain += cite(
                remembered[pod.uid].at if pod.uid in remembered else None, f"{pod.short} is allocated, and runs"
            )
        first = application.state_at or now
        if running:
            summary = f"the restart rejects {application.id}, whose pod {running[0].label} was running"
            self._report(application, "rejected-on-restart", summary, first, chain, running)
        else:
            doubt = "Whether its pods were running would take the log of the run before."
            summary = f"the restart rejects {application.id}"
            self._report(application, "rejected-on-restart", summary, first, chain, [], **warning(doubt))

    def check_application(self, application: Application) -> None:
        entered, state = application.state_at, application.state
        if entered is None or not application.alive:
            return
        if application.timed_out_at and self._outlive_timeout(application, application.timed_out_at):
            return
        if state == "Running" and any(pod.phase for pod in self.state.pods_of(application)):
            return
        held = [pod for pod in self.state.pods_of(application) if pod.phase]
        became = cite(entered, f"{application.id} becomes {state}")
        if state in ("Completing", "New") and (busy := self._real(application, "allocated", "pending")):
            since = latest(entered, *(pod.phase_at for pod in busy))
            if all(map(self._is_certain, busy)) and self._stood(application, since, GRACE):
                summary = f"{application.id} is {state}, although it holds {busy[0].label}"
                self._report(application, "holds-pods", summary, since, became + self._holding(busy), busy)
        elif state in _TIMERS and not any(map(self._may_be_going, held)) and (held or state == "Completing"):
            if self._stood(
                application,
                latest(entered, application.changed if state == "Completing" else None),
                _TIMERS[state] + PATIENCE,
            ):
                self._lingers(application, entered, became, "its timer has run out")
        elif not held and application.whole and not self._expects_ask(application):
            since = latest(entered, application.changed)
            if self._stood(application, since, PATIENCE):
                self._lingers(application, since, became, "it holds nothing")

    def _outlive_timeout(self, application: Application, timed_out: Mark) -> bool:
        def stays(pod: Pod) -> bool:
            placed = pod.phase == "allocated" and latest(pod.phase_at).seq < timed_out.seq
            return bool(placed and pod.placeholder and not (pod.partner or is_gone(pod) or self._may_be_going(pod)))

        kept = list(filter(stays, self.state.pods_of(application)))
        if not kept or not self.state.whole or not self.overdue(timed_out, PATIENCE):
            return False
        chain = self._holding(kept) + cite(timed_out, "the gang's timer runs out; the shim deletes no placeholder")
        summary = f"{application.id} keeps its placeholders after they have timed out"
        self._report(application, "placeholders-kept", summary, timed_out, chain, kept)
        return True

    def _may_be_going(self, pod: Pod) -> bool:
        """A placeholder that is being deleted holds its application up for as long as that takes."""
        return bool(pod.placeholder and (pod.release_asked_at or not self.state.shim_visible))

    def _expects_ask(self, application: Application) -> bool:
        live = any(not is_gone(pod) and (pod.task or pod.info) for pod in self.state.pods_of(application))
        return live and application.state in ("New", "Accepted")

    def _stood(self, application: Application, since: Mark, limit: int) -> bool:
        return latest(application.state_at).seq >= self.state.known_since.seq and self.overdue(since, limit)

    def _lingers(self, application: Application, first: Mark, chain: list[Link], why: str) -> None:
        if first != application.state_at:
            chain += cite(first, "the last thing happens to it, and it does not move on")
        strength: dict[str, Any] = {}
        if application.state in ("New", "Accepted") and not self._would_know_its_pods(application):
            doubt = "It may be waiting for a pod that this evidence does not show."
            strength = warning(doubt, tentative=True)
        summary = f"{application.id} stays {application.state}, although {why}"
        self._report(application, f"lingers-{application.state}".lower(), summary, first, chain, [], **strength)

    def _would_know_its_pods(self, application: Application) -> bool:
        return self.state.shim_visible and (application.shim_at is not None or self.state.dump_at is not None)

    def _real(self, application: Application, *phases: str) -> list[Pod]:
        return [
            p for p in self.state.pods_of(application) if p.phase in phases and not p.placeholder and not is_gone(p)
        ]

    def _holding(self, pods: list[Pod]) -> list[Link]:
        return [link for pod in pods[:5] for link in cite(pod.phase_at, f"{pod.short} is {pod.phase}")]

    def _report(
        self,
        application: Application,
        pattern: str,
        summary: str,
        first: Mark,
        chain: list[Link],
        pods: list[Pod],
        **strength: Any,
    ) -> None:
        if not strength and self.state.dump_at and latest(application.state_at).seq == self.state.dump_at.seq:
            strength = self.as_dump_shows()
        self.report_on(application.id, pattern, summary, first, chain, also=[pod.uid for pod in pods], **strength)

    def missing(self, kinds: set[str]) -> str | None:
        return None if kinds & {"ApplicationMoved", "DumpTaken", "RecoveryStarted"} else f"{SHIM_LOG} or {DUMP}"
