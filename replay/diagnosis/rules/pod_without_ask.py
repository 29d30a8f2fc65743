from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.observations import (
    PodInfo,
)
from ykreplay.fsm.state import (
    Application,
    Mark,
    Pod,
    latest,
)
from ykreplay.fsm.tables import Core, Shim, Task
from ykreplay.replay.diagnosis.context import GRACE, PATIENCE
from ykreplay.replay.diagnosis.evidence import (
    SNAPSHOT,
    STATED,
    Basis,
    PodEvidence,
    Story,
    full_names,
    silence,
    suspected,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule

_GIVEN_UP = ("bind-failed", "task-failed")
_RUNS_REMEMBERED = 5  # a scheduler that crashes as it starts may need several to find its pods


class ForgottenPod(PodEvidence):
    application: Application | None  # without its pods
    exists_at: Mark | None = None  # Kubernetes is seen to have the pod, with nothing to hold it back
    has_claims: bool | None = None
    runs: bool = False
    found_again_at: Mark | None = None  # by a later run, which shows that it was still there
    orphaned_at: Mark | None = None  # recovery found it on a node that did not exist

    @property
    def telltale(self) -> str:
        return "orphaned" if self.orphaned_at else ""

    @property
    def strands(self) -> bool:
        return not (self.runs or self.pod.placeholder or self.pod.task == Task.BOUND)

    def tell(self) -> Story:
        pod, application = self.pod, self.application or Application("")
        chain = cite(pod.added_at, f"{pod.short} joins {application.id}, and is never submitted")
        stays = f"the shim's application becomes {application.shim_state}, and stays so"
        shim = cite(application.shim_at, stays, application.shim_inferred)
        summary, doubt = f"{pod.label} is never submitted to the core", ""
        match self.pattern:
            case "replacement-stalled" | "replacement-slow":
                summary, chain, doubt = self._replacement()
            case "bind-failed" | "task-failed":
                summary, chain, doubt = self._failure()
            case "joined-ended-application":
                summary += f": {application.id} has ended"
                chain += cite(application.timed_out_at, f"the placeholders of {application.id} time out")
                chain += cite(application.state_at, f"the core's application becomes {application.state}")
                chain += cite(
                    application.shim_at, f"the shim keeps it as {application.shim_state}", application.shim_inferred
                )
            case "left-by-application":
                summary += f": {application.id} completed first"
                chain += cite(application.state_at, "the core, which has yet to hear of it, completes the application")
                chain += cite(application.state_at, "the shim drops the application, and the pod with it", True)
            case "application-stalled":
                chain += shim
            case "gang-stalled" | "placeholder-lost":
                summary, chain = f"{pod.label} waits for a gang that has no placeholder left to place", chain + shim
                chain += cite(application.placeholder_lost_at, "a placeholder is deleted, and is not made again")
            case "placeholder-stranded":
                summary = f"placeholder {pod.label} is never submitted, as its gang runs without it"
                chain, doubt = chain + shim, "It holds nothing, and goes with the pod that owns it."
            case "ask-dropped" | "allocation-dropped":
                what = self.pattern.removesuffix("-dropped")
                summary = f"the core has dropped the {what} of {pod.label}"
                chain = cite(pod.task_at, f"the task of {pod.short} is {pod.task}")
                chain += cite(application.timed_out_at, "the gang's timer runs out")
                chain += cite(pod.phase_at, f"the core drops its {what}, although the pod lives")
            case "not-recovered":
                summary = f"{pod.label} runs with no allocation"
                chain = cite(pod.task_at, f"the shim finds {pod.short} running; the core never takes it on")
                chain += cite(self.orphaned_at, "its node does not exist just then, so the shim leaves it out")
            case "unknown-to-core":
                summary = f"{pod.label} is {'running' if self.runs else 'Pending'}, and the core does not know it"
                chain = cite(self.first, f"Kubernetes has {pod.short}; the core has neither ask nor allocation for it")
            case _:
                chain += cite(self.exists_at, "it has no claim or gate to wait for")
        if self.pattern in ("never-submitted", "unknown-to-core") and not self.exists_at:
            claims = "It has volume claims" if self.has_claims else "It may have volume claims"
            doubt = f"{claims}, and by design the shim silently holds back a pod whose claim is missing."
            return Story(summary, chain, Remedy("look", "See whether its claims exist.", full_names(pod)), doubt)
        return Story(summary, chain, Remedy("delete-pods", PodWithoutAsk.remedy.text, full_names(pod)), doubt)

    def _replacement(self) -> tuple[str, list[Link], str]:
        pod, slow = self.pod, self.pattern == "replacement-slow"
        chain = cite(pod.replacing_at, f"{pod.short} starts to replace its placeholder")
        if self.first != pod.replacing_at:
            chain += cite(self.first, "the placeholder is gone, and the swap does not follow")
        elif not slow:
            chain += cite(self.first, "the shim never deletes the placeholder", inferred=True)
        doubt = "The placeholder may only be slow to terminate." if slow else ""
        return f"{pod.label} is stuck replacing its placeholder", chain, doubt

    def _failure(self) -> tuple[str, list[Link], str]:
        pod, what = self.pod, "binding" if self.pattern == "bind-failed" else "task"
        chain = cite(self.first, f"the {what} of {pod.short} fails" + (f": {pod.failure[:200]}" if pod.failure else ""))
        chain += cite(None if pod.phase else pod.phase_at, "the core releases it, and the shim does not ask again")
        if self.found_again_at:
            chain += cite(self.found_again_at, "the next run finds the pod still waiting")
            return f"the scheduler gave up on {pod.label}, which waited until a restart", chain, ""
        chain += cite(self.exists_at, "Kubernetes still has the pod, with no node")
        if self.exists_at:
            return f"the scheduler has given up on {pod.label}, which stays Pending", chain, ""
        return f"the scheduler has given up on {pod.label}", chain, "Nothing shows that the pod is still there."


def _was_dropped_with(application: Application, added: Mark, completed: Mark) -> bool:
    """Whether a pod had a reason to be unsubmitted when its application completed: it was new, or awaited its gang."""
    is_new = application.shim_state == Shim.RUNNING and completed.time < added.time + GRACE
    return added.seq < completed.seq and (is_new or application.shim_state in Shim.awaiting_gang)


class PodWithoutAsk(Rule):
    name = "pod-without-ask"
    invariant = (
        "Every live pod of this scheduler has an ask or an allocation in a live application, "
        "or is waiting for its gang."
    )
    evidence = "The log. A state dump or pod list proves that a pod which the scheduler gave up on still exists."
    remedy = Remedy("delete-pods", "Delete the pod, and create it again unless a controller does.")
    reports = (ForgottenPod,)
    needs = (Fact.CORE_BOOKS, Fact.POD_ENDS)
    wants = (Fact.POD_EXISTS,)
    relies_on = (*loggers.OF_LEDGERS, *loggers.OF_TASKS, loggers.CORE_FSM)
    after_kinds = (e.PodAdded, e.Notice)
    skips_settled = True

    def after(self, event: e.PodAdded | e.Notice) -> None:
        if isinstance(event, e.PodAdded):
            self._found_again(event)
        elif event.meaning == "node-missing" and event.pod:
            self.context.memory.notes[f"orphaned {event.pod}"] = Mark(event.seq, event.time)

    def _found_again(self, added: e.PodAdded) -> None:
        """A later run that takes on a pod which was given up shows that the pod had been there all along."""
        memory = self.context.memory
        if not memory.violations or added.state != Task.NEW:
            return
        for run in reversed(memory.runs[-_RUNS_REMEMBERED:-1]):
            violation = self.context.known(self.name, added.pod or "", run.number)
            if violation and isinstance(found := violation.evidence, ForgottenPod) and found.pattern in _GIVEN_UP:
                found.found_again_at = found.found_again_at or Mark(added.seq, added.time)
                if violation.until >= found.first.time + GRACE:
                    violation.basis = STATED
                return

    def check_pod(self, pod: Pod) -> None:
        if pod.gone or (pod.info and (pod.info.deleted or pod.info.gated)) or pod.release_asked_at:
            return
        if pod.phase == "replacing":
            self._replacing(pod)
        elif pod.failed_at is not None and (pod.dropped or pod.task in Task.failed):
            self._given_up(pod, pod.failed_at)
        elif pod.phase is not None or pod.termination == "NODE_REMOVED":
            return
        elif pod.task == Task.NEW and pod.task_at and (application := self.state.application_of(pod)):
            self._never_submitted(pod, pod.task_at, application)
        elif pod.task in Task.sent:
            self._dropped_by_core(pod)
        elif pod.task is None and pod.info and pod.seen_at:
            self._only_in_kubernetes(pod, pod.info, pod.seen_at)

    def _report(self, pod: Pod, pattern: str, first: Mark, basis: Basis, exists_at: Mark | None = None) -> None:
        application = self.state.application_of(pod)
        application = application and replace(application, pods={}, stages=[], placeholder_groups={}, held_by={})
        found = ForgottenPod(pattern, first, pod, application, exists_at, pod.info.claims if pod.info else None)
        # The shim's cache gives a pod its node before it is bound, and keeps that if the binding fails.
        found.runs = bool(pod.info and pod.info.node and pod.info.phase != "Pending")
        found.orphaned_at = self.context.memory.notes.get(f"orphaned {pod.uid}")
        self.report(found, basis)

    def _replacing(self, pod: Pod) -> None:
        placeholder, began = self.state.pods.get(pod.partner or ""), pod.replacing_at
        if began is None or not self.overdue(began, PATIENCE):
            return
        gone = (placeholder.phase_at if placeholder.released else placeholder.ended_at) if placeholder else None
        if placeholder is None or self.overdue(gone):
            self._report(pod, "replacement-stalled", gone or began, silence(gone or began, e.Allocated))
        elif gone is None and placeholder.release_asked_at is None and self.state.shim_visible and self.state.whole:
            self._report(pod, "replacement-stalled", began, silence(began, e.ReleaseRequested, dump_tells=False))
        else:
            self._report(pod, "replacement-slow", began, suspected())

    def _given_up(self, pod: Pod, failed: Mark) -> None:
        pattern, seen = "bind-failed" if pod.bind_failed else "task-failed", pod.seen_at
        if (
            pod.phase is None
            and seen
            and seen.time >= failed.time + GRACE
            and not (pod.info and pod.info.phase == "Running")
        ):
            self._report(pod, pattern, failed, STATED, seen)
        elif self.overdue(failed) or (pod.bind_failed and self.context.at_end):
            self._report(pod, pattern, failed, suspected(Fact.POD_EXISTS))

    def _never_submitted(self, pod: Pod, added: Mark, application: Application) -> None:
        shim, moved = application.shim_state, application.shim_at
        core_ended = application.state in Core.ended and shim != Shim.SUBMITTED
        completed = application.state_at if application.state == Core.COMPLETED else None
        if shim == Shim.RUNNING and pod.placeholder:
            if self.overdue(latest(added, moved), PATIENCE):
                self._report(pod, "placeholder-stranded", latest(added, moved), suspected())
        elif completed and _was_dropped_with(application, added, completed):
            if self.overdue(completed, PATIENCE):
                self._report(pod, "left-by-application", completed, silence(completed))
        elif shim in Shim.given_up or (
            core_ended and (shim != Shim.RUNNING or added.seq > latest(application.state_at).seq)
        ):
            ended = moved if shim in Shim.given_up else application.state_at
            # Pods that were there when it failed are failed with it, which takes the API server a while.
            if ended and self.overdue(since := latest(added, ended), GRACE if added.seq > ended.seq else PATIENCE):
                self._report(pod, "joined-ended-application", since, silence(since))
        elif shim in (None, *Shim.awaiting_core) or not self.overdue(since := latest(added, moved), PATIENCE):
            return
        elif shim in Shim.awaiting_gang and not pod.placeholder:
            self._waiting_for_gang(pod, added, application)
        elif shim in Shim.passing or shim in Shim.awaiting_gang:
            self._report(pod, "application-stalled", since, silence(since, dump_tells=False))
        elif shim == Shim.RUNNING:
            self._unless_volumes(pod, added)

    def _unless_volumes(self, pod: Pod, added: Mark) -> None:
        if pod.info and pod.info.claims is False:
            self._report(pod, "never-submitted", added, silence(added), pod.seen_at)
        else:
            self._report(pod, "never-submitted", added, suspected(Fact.POD_SPECS))

    def _waiting_for_gang(self, pod: Pod, added: Mark, application: Application) -> None:
        placeholders = [other for other in self.state.pods_of(application) if other.placeholder and not other.gone]
        busy = any(other.task != Task.BOUND or other.release_asked_at for other in placeholders)
        if busy or not application.whole or not self.overdue(application.changed, PATIENCE):
            self.context.recheck(self.state.clock + PATIENCE)
        elif placeholders and application.state != Core.ACCEPTED:
            self._unless_volumes(pod, added)
        elif lost := application.placeholder_lost_at:
            self._report(pod, "placeholder-lost", lost, silence(added, dump_tells=False))
        else:
            self._report(pod, "gang-stalled", latest(added, application.shim_at), silence(added, dump_tells=False))

    def _dropped_by_core(self, pod: Pod) -> None:
        state, application = self.state, self.state.application_of(pod)
        if (pod.placeholder and application and application.timed_out_at) or (pod.node and pod.node not in state.nodes):
            return
        if pod.phase_at is not None and self.shim_overdue(since := latest(pod.phase_at, pod.task_at)):
            what = "ask" if pod.task == Task.SCHEDULING else "allocation"
            self._report(pod, f"{what}-dropped", pod.phase_at, silence(since))
        elif pod.phase_at is None and pod.task == Task.BOUND and pod.task_at and self._recovery_is_over(pod):
            self._report(pod, "not-recovered", pod.task_at, silence(pod.task_at, e.Allocated, e.AllocationRecovered))

    def _recovery_is_over(self, pod: Pod) -> bool:
        state = self.state
        return state.known_since == state.started_at and not state.recovering and self.overdue(pod.task_at, PATIENCE)

    def _only_in_kubernetes(self, pod: Pod, info: PodInfo, seen: Mark) -> None:
        state, application, dumped = self.state, self.state.application_of(pod), latest(self.state.dump_at).time
        recovery = GRACE if state.shim_visible and not state.recovering else PATIENCE
        young = (
            max(info.changed, latest(pod.phase_at).time) > dumped - GRACE
            or latest(state.started_at).time > dumped - recovery
        )
        if not info.ours or not state.whole or young or (info.node and info.node not in state.nodes):
            return
        others = list(state.pods_of(application)) if application else []
        # A gang holds its pods back, after a restart even those that run.
        held = (info.gang or not info.node) and any(other.placeholder for other in others)
        unbroken = state.shim_visible and state.seen_since <= state.known_since.seq
        if not held and (info.node or info.attempted or info.claims is False):
            self._report(pod, "unknown-to-core", seen, self.as_dump_shows() if seen.time >= dumped else SNAPSHOT, seen)
        elif unbroken and info.created > state.known_since.time:
            self._report(pod, "unknown-to-core", seen, silence(state.known_since, dump_tells=False), seen)
        elif not held:
            self._report(pod, "unknown-to-core", seen, suspected(Fact.POD_SPECS))
