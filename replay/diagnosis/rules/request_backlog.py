from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.observations import StackGroup
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import Application, Mark, Pod, latest
from ykreplay.fsm.tables import Core, Shim, Task
from ykreplay.replay.diagnosis.context import GRACE, PATIENCE
from ykreplay.replay.diagnosis.evidence import STATED, Evidence, PodEvidence, Story, full_names, silence, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule


class UnansweredApplication(Evidence):
    application: str
    waiting: list[str]
    decided: Mark | None

    @property
    def label(self) -> str:
        return self.application

    @property
    def subjects(self) -> list[str | None]:
        return [self.application, *self.waiting]

    @property
    def lives(self) -> list[str]:
        return [self.application]

    @property
    def strands(self) -> bool:
        return bool(self.waiting)

    def tell(self) -> Story:
        chain = cite(self.first, f"the shim submits {self.application}, and hears nothing")
        chain += cite(self.decided, "the core decides; its answer does not reach the shim")
        return Story(f"the core does not answer the submission of {self.application}", chain)


class UnansweredPod(PodEvidence):
    in_reload: bool = False  # a reload began as it was sent, and has not ended

    @property
    def telltale(self) -> str:
        return "in-reload" if self.in_reload else ""

    @property
    def strands(self) -> bool:
        return self.pattern != "preemption-unheard"

    def tell(self) -> Story:
        summary, step = {
            "ask-unanswered": (
                "the core has not taken up {}",
                "the shim sends {} to the core, which does not take it up",
            ),
            "answer-unheard": (
                "the shim has not heard that {} is placed",
                "the core allocates {}; its task stays Scheduling",
            ),
            "ask-unsent": ("the shim has not sent {} to the core", "{} is ready to be sent, and stays Pending"),
            "bind-slow": ("{} is not bound to its node", "{} is placed, and not bound"),
            "preemption-unheard": (
                "{} was preempted, and still runs",
                "{} is chosen as a victim; the shim does not delete it",
            ),
        }[self.pattern]
        story = Story(summary.format(self.pod.label), cite(self.first, step.format(self.pod.short)))
        if self.pattern != "bind-slow":
            return story
        remedy = Remedy("look", "See what the pod's events say.", full_names(self.pod))
        return story._replace(remedy=remedy, doubt="Binding can wait minutes for volumes or for the API server.")


class UndeletedPod(PodEvidence):
    exists_at: Mark | None  # Kubernetes is seen to have it, and no deletion

    @property
    def held(self) -> Resource:
        return (self.pod.resource or {}) if self.pod.phase == "allocated" else {}

    @property
    def scope(self) -> str:
        return self.pod.in_queue or ""

    def tell(self) -> Story:
        pod = self.pod
        chain = cite(pod.release_asked_at, f"the core asks the shim to delete {pod.short}")
        chain += cite(self.first, "the API server fails that call, and the shim does not try again")
        chain += cite(self.exists_at, "Kubernetes still has the pod, and is not deleting it")
        remedy = Remedy("delete-pods", "Delete the pod yourself.", full_names(pod))
        doubt = "" if self.exists_at else "The call may have taken effect, on a pod that is slow to terminate."
        return Story(f"{pod.label} stays, although the core wants it deleted", chain, remedy, doubt)


class HeldLock(Evidence):
    waiters: StackGroup | None  # None where the scheduler itself reports it

    @property
    def label(self) -> str:
        return self.waiters.function if self.waiters else "a lock"

    @property
    def subjects(self) -> list[str | None]:
        return []

    def tell(self) -> Story:
        summary = "YuniKorn's lock tracking reports a potential deadlock"
        if group := self.waiters:
            summary = (
                f"{group.role or f'{group.count} goroutines'} waited {group.minutes} min for a lock in {group.function}"
            )
        return Story(
            summary, cite(self.first, summary), Remedy("restart", "Keep the goroutine dump, and restart the scheduler.")
        )


class RequestBacklog(Rule):
    name = "request-backlog"
    invariant = "The core and the shim each answer the other's requests."
    evidence = "The log, with both halves at INFO. A goroutine dump shows where the core is held up."
    remedy = Remedy("look", "Take a goroutine dump, which shows whether the core is busy or locked.")
    reports = (UnansweredApplication, UnansweredPod, UndeletedPod, HeldLock)
    needs = (Fact.SHIM_STEPS,)
    relies_on = loggers.OF_TASKS
    after_kinds = (e.StacksDumped, e.Notice)
    skips_settled = True

    def check_application(self, application: Application) -> None:
        submitted = application.submitted_at
        if submitted is None or application.shim_state not in Shim.awaiting_core:
            return
        pods = list(self.state.pods_of(application))
        decided = application.placed_at if latest(application.placed_at).seq > submitted.seq else None
        # Only an application that the shim has seen accepted sends asks.
        asked = (
            application.state not in (None, Core.NEW, Core.REJECTED)
            and latest(application.state_at).seq > submitted.seq
        )
        if (
            not (asked or any(pod.asked_at for pod in pods))
            and self.overdue(submitted)
            and (not decided or self.shim_overdue(decided))
        ):
            waiting = [pod.uid for pod in pods if not pod.ended_at]
            found = UnansweredApplication("application-unanswered", submitted, application.id, waiting, decided)
            # A dump shows that the core lacks an application, but not what the shim has heard.
            heard = silence(submitted, e.ShimApplicationMoved, dump_tells=False)
            self.report(found, heard if decided or application.state else silence(submitted, e.ApplicationPlaced))

    def check_pod(self, pod: Pod) -> None:
        moved, placed, preempted = pod.task_at, pod.phase_at, pod.preempted_at
        if pod.gone or moved is None or pod.failed_at:
            return
        if pod.deletion_failed_at:
            self._undeleted(pod, pod.deletion_failed_at)
        elif pod.task == Task.SCHEDULING and placed is None and self.overdue(moved):
            found = UnansweredPod("ask-unanswered", moved, pod, in_reload=self._met_a_reload(moved))
            self.report(found, silence(moved, e.AskAdded, e.Allocated))
        elif (
            pod.task == Task.SCHEDULING
            and pod.phase == "allocated"
            and placed
            and self.shim_overdue(latest(placed, moved))
        ):
            self.report(UnansweredPod("answer-unheard", placed, pod), silence(placed, e.TaskMoved, dump_tells=False))
        elif pod.task == Task.PENDING and pod.phase is None and self.overdue(moved, PATIENCE):
            self.report(UnansweredPod("ask-unsent", moved, pod), silence(moved, e.AskAdded))
        elif pod.task == Task.ALLOCATED and self.overdue(moved, PATIENCE):
            self.report(UnansweredPod("bind-slow", moved, pod), suspected())
        elif preempted and not pod.release_asked_at and pod.phase == "allocated" and self.shim_overdue(preempted):
            basis = silence(preempted, e.ReleaseRequested, e.AllocationReleased, dump_tells=False)
            self.report(UnansweredPod("preemption-unheard", preempted, pod), basis)

    def _undeleted(self, pod: Pod, failed: Mark) -> None:
        if pod.info and pod.info.deleted:
            self.explain_away(pod.uid)
        elif pod.seen_at and pod.seen_at.time >= failed.time + GRACE:
            self.report(UndeletedPod("deletion-failed", failed, pod, pod.seen_at), STATED)
        elif self.overdue(failed, PATIENCE):
            self.report(UndeletedPod("deletion-failed", failed, pod, None), suspected(Fact.POD_EXISTS))

    def _met_a_reload(self, sent: Mark) -> bool:
        began = self.state.reloaded_time
        return abs(began - sent.time) < SECOND and latest(self.state.configured_at).time < began

    def after(self, event: e.StacksDumped | e.Notice) -> None:
        now = Mark(event.seq, event.time or self.state.time)
        if isinstance(event, e.Notice):
            if event.meaning == "deadlock":
                self.report(HeldLock("locked", now, None), suspected())
            return
        for group in (group for group in event.groups if group.on_lock and group.minutes):
            # Beside a log, the requests that go unanswered are the fault, and this is their cause.
            self.report(
                HeldLock("locked", now, group), STATED if group.role and not self.state.shim_visible else suspected()
            )
