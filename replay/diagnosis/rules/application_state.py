from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.shortages import refuses_a_gang
from ykreplay.fsm.state import Application, Mark, Pod, latest
from ykreplay.fsm.tables import Core, Shim, Task
from ykreplay.replay.diagnosis.context import GRACE, PATIENCE
from ykreplay.replay.diagnosis.evidence import (
    STATED,
    Basis,
    Evidence,
    Story,
    as_it_is_now,
    full_names,
    silence,
    suspected,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule

_MAX_CITED = 5


class Misfit(Evidence):
    application: str
    state: str | None
    entered: Mark | None
    pods: list[Pod]
    reason: str = ""

    @property
    def telltale(self) -> str:
        return "gang-refused" if refuses_a_gang(self.reason) else "not-placed"

    @property
    def label(self) -> str:
        return self.application

    @property
    def subjects(self) -> list[str | None]:
        return [self.application, *(pod.uid for pod in self.pods)]

    @property
    def lives(self) -> list[str]:
        return [self.application]

    def tell(self) -> Story:
        name, pod = self.application, self.pods[0].label if self.pods else ""
        became = cite(self.entered, f"{name} becomes {self.state}")
        holding = [link for p in self.pods[:_MAX_CITED] for link in cite(p.phase_at, f"{p.short} is {p.phase}")]
        match self.pattern:
            case "ended-early":
                chain = holding + cite(self.first, f"{name} becomes Completed all the same")
                return Story(f"{name} is Completed while {pod} runs", chain)
            case "holds-pods":
                return Story(f"{name} is {self.state}, although it holds {pod}", became + holding)
            case "placeholders-kept":
                chain = holding + cite(self.first, "the gang's timer runs out; the shim deletes no placeholder")
                remedy = Remedy("delete-pods", "Delete the placeholders.", full_names(*self.pods))
                return Story(f"{name} keeps its placeholders after they have timed out", chain, remedy)
            case "rejected-on-restart":
                chain = holding + cite(self.first, f"after the restart, the core rejects {name}{self.reason}")
                doubt = "" if pod else "Whether its pods were running would take the log of the run before."
                running = f", whose pod {pod} was running" if pod else ""
                return Story(f"the restart rejects {name}{running}", chain, _RESUBMIT, doubt)
            case "failed-on-restart":
                chain = holding + became + cite(self.first, "the shim sets its pods to Failed, running or not")
                doubt = "The log has the attempt. Whether the API server took it is in the pod's status."
                return Story(
                    f"the restart times out the gang {name}, whose pod {pod} was running", chain, _RESUBMIT, doubt
                )
        if self.first != self.entered:
            became += cite(self.first, f"this is the last line about {name}, which stays {self.state}")
        why = "its timer has run out" if self.state in Core.table.timers else "it holds nothing"
        return Story(f"{name} stays {self.state}, although {why}", became)


_RESUBMIT = Remedy("resubmit", "Submit the application again.")


class ApplicationState(Rule):
    name = "application-state"
    invariant = (
        "An application's state fits what it holds, one that should move on does, "
        "and a restart does not reject one whose pods are running."
    )
    evidence = "The log, event records or a state dump. For a rejection on restart, the log of the run before it too."
    remedy = Remedy("look", "Delete the application's pods, and submit it under a new id.")
    reports = (Misfit,)
    needs = (Fact.CORE_BOOKS,)
    wants = (Fact.PLACEHOLDERS,)
    relies_on = (*loggers.OF_LEDGERS, *loggers.OF_TASKS, loggers.CORE_FSM)
    after_kinds = (e.ApplicationRejected, e.ApplicationMoved, e.PodFailed)

    def after(self, event: e.ApplicationRejected | e.ApplicationMoved | e.PodFailed) -> None:
        if isinstance(event, e.PodFailed):
            self._failed(Mark(event.seq, event.time))
        elif isinstance(event, e.ApplicationMoved) and event.to_state not in (Core.COMPLETED, Core.REJECTED):
            return
        elif application := self.state.applications.get(event.application or ""):
            if application.state == Core.REJECTED:
                self._rejected(application)
            elif application.state == Core.COMPLETED and self.state.shim_visible:
                self._completed(application, Mark(event.seq, event.time))

    def _completed(self, application: Application, now: Mark) -> None:
        if running := self._real(application, "allocated"):
            basis = silence(latest(running[0].phase_at), e.AllocationReleased, e.PlaceholderReplaced)
            self._report(application, "ended-early", now, running, basis)

    def _ran_before(self, application: Application) -> list[Pod]:
        """As the run before left them."""
        remembered = self.state.remembered
        return [
            Pod(pod.uid, name=pod.name, phase="allocated", phase_at=earlier.at if earlier else pod.task_at)
            for pod in self.state.pods_of(application)
            if ((earlier := remembered.get(pod.uid)) or pod.task == Task.BOUND) and not pod.gone
        ]

    def _rejected(self, application: Application) -> None:
        running = self._ran_before(application)
        # The log of the run before would have shown a pod that ran.
        was_watched = any(run.from_start for run in self.context.memory.runs[-2:-1])
        if running or (application.recovering and not was_watched):
            reason = f": {application.rejection[:200]}" if application.rejection else ""
            first = latest(application.state_at)
            self._report(application, "rejected-on-restart", first, running, STATED if running else suspected(), reason)

    def _failed(self, now: Mark) -> None:
        """The line has only a pod's name, and is written for each that the shim has not submitted."""
        state = self.state
        if not state.remembered:
            return
        for application in state.applications.values():
            if (
                application.shim_state == Shim.FAILING
                and application.timed_out_at
                and not self.context.known(self.name, application.id)
            ):
                unsubmitted = {pod.uid for pod in state.pods_of(application) if pod.task == Task.NEW}
                ran = [pod for pod in self._ran_before(application) if pod.uid in unsubmitted]
                if running := [pod for pod in ran if not pod.short.startswith("tg-")]:
                    self._report(application, "failed-on-restart", now, running, suspected())

    def check_application(self, application: Application) -> None:
        entered, state = application.state_at, application.state
        if entered is None or not application.alive:
            return
        if application.timed_out_at and self._outlive_timeout(application, application.timed_out_at):
            return
        if state == Core.RUNNING and any(pod.phase for pod in self.state.pods_of(application)):
            return
        held = [pod for pod in self.state.pods_of(application) if pod.phase]
        if state in Core.empty and (busy := self._real(application, "allocated", "pending")):
            since = latest(entered, *(pod.phase_at for pod in busy))
            if self._stood(application, since, GRACE):
                self._stuck(application, "holds-pods", since, busy)
        elif state in Core.table.timers and not any(map(self._may_be_going, held)) and (held or state in Core.empty):
            since = latest(entered, application.changed if state in Core.empty else None)
            if self._stood(application, since, Core.table.timers[state] + PATIENCE):
                self._stuck(application, f"lingers-{state}".lower(), entered, [])
        elif state in Core.never_idle and not held and application.whole and not self._expects_ask(application):
            since = latest(entered, application.changed)
            if self._stood(application, since, PATIENCE):
                self._stuck(application, self._lingering(application), since, [])

    def _lingering(self, application: Application) -> str:
        ended = latest(*(pod.ended_at for pod in self.state.pods_of(application)))
        if application.state == Core.NEW and application.placed_at and ended.seq > application.placed_at.seq:
            return "lingers-new-after-acceptance"
        if application.state == Core.ACCEPTED and application.timed_out_at:
            return "lingers-resumed"
        return f"lingers-{application.state}".lower()

    def _outlive_timeout(self, application: Application, timed_out: Mark) -> bool:
        def stays(pod: Pod) -> bool:
            placed = pod.phase == "allocated" and latest(pod.phase_at).seq < timed_out.seq
            return bool(placed and pod.placeholder and not (pod.partner or pod.gone or self._may_be_going(pod)))

        kept = list(filter(stays, self.state.pods_of(application)))
        if not kept or not self.state.whole or not self.overdue(timed_out, PATIENCE):
            return False
        self._report(
            application, "placeholders-kept", timed_out, kept, silence(timed_out, e.ReleaseRequested, dump_tells=False)
        )
        return True

    def _may_be_going(self, pod: Pod) -> bool:
        """A placeholder that is being deleted holds its application up for as long as that takes."""
        return pod.placeholder is not False and bool(pod.release_asked_at or not self.state.shim_visible)

    def _expects_ask(self, application: Application) -> bool:
        live = any(not pod.gone and (pod.task or pod.info) for pod in self.state.pods_of(application))
        return live and application.state in Core.unstarted

    def _stood(self, application: Application, since: Mark, limit: int) -> bool:
        return latest(application.state_at).seq >= self.state.known_since.seq and self.overdue(since, limit)

    def _stuck(self, application: Application, pattern: str, first: Mark, pods: list[Pod]) -> None:
        state = self.state
        knows_pods = state.shim_visible and (application.shim_at is not None or state.dump_at is not None)
        if application.state in Core.unstarted and not pods and not knows_pods:
            basis = suspected(Fact.SHIM_STEPS, Fact.POD_EXISTS)
        elif (
            state.dump_at
            and latest(application.state_at).seq == state.dump_at.seq
            and state.clock <= state.dump_at.time + GRACE
        ):
            basis = self.as_dump_shows()
        else:
            basis = silence(first, e.ApplicationMoved, e.AllocationReleased, e.AskRemoved)
        self._report(application, pattern, first, pods, basis)

    def _real(self, application: Application, *phases: str) -> list[Pod]:
        """Event records do not say which pods are placeholders, and a pod from before a gap may have gone."""
        pods = (pod for pod in self.state.pods_of(application) if pod.phase in phases and pod.placeholder is False)
        return [pod for pod in pods if not pod.gone and latest(pod.phase_at).seq >= self.state.known_since.seq]

    def _report(
        self, application: Application, pattern: str, first: Mark, pods: list[Pod], basis: Basis, reason: str = ""
    ) -> None:
        seen = list(map(as_it_is_now, pods))
        self.report(
            Misfit(pattern, first, application.id, application.state, application.state_at, seen, reason), basis
        )
