from ykreplay.eventstore.model import events as e
from ykreplay.fsm.state import Application, Mark, Pod
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.diagnosis.rules.base import PATIENCE, SHIM_LOG, Rule, has_shim_log, latest, warning


class RequestBacklog(Rule):
    name = "request-backlog"
    invariant = "The core answers each request of the shim."
    evidence = "The log, with both halves at INFO. A goroutine dump shows where the core is held up."
    advice = "Take a goroutine dump, which shows whether the core is busy or locked. If it is locked, restart it."
    after_kinds = (e.StacksDumped, e.Notice)

    def check_application(self, application: Application) -> None:
        submitted = application.submitted_at
        if (
            submitted is None
            or application.shim_state not in ("Submitted", "Recovering")
            or not self.overdue(submitted)
        ):
            return
        waiting = [pod.uid for pod in self.state.pods_of(application) if not pod.ended_at]
        chain = cite(submitted, f"the shim submits {application.id}, and hears nothing")
        if latest(application.placed_at).seq > submitted.seq:
            chain += cite(application.placed_at, "the core decides; its answer does not reach the shim")
        summary = f"the core does not answer the submission of {application.id}"
        self.report_on(
            application.id,
            "application-unanswered",
            summary,
            submitted,
            chain,
            also=waiting,
            needs=self.unless_filtered(e.AskAdded),
        )

    def check_pod(self, pod: Pod) -> None:
        if pod.ended_at or pod.task_at is None or pod.failed_at:
            return
        if pod.task == "Scheduling" and pod.phase_at is None and self.overdue(pod.task_at):
            chain = cite(pod.task_at, f"the shim sends {pod.short} to the core, which does not take it up")
            needs = self.unless_filtered(e.AskAdded)
            self.report_pod(
                pod, "ask-unanswered", f"the core has not taken up {pod.label}", pod.task_at, chain, needs=needs
            )
        elif (
            pod.task == "Scheduling"
            and pod.phase == "allocated"
            and pod.phase_at
            and self.overdue(latest(pod.phase_at, pod.task_at))
        ):
            chain = cite(pod.phase_at, f"the core allocates {pod.short}; its task stays Scheduling")
            self.report_pod(
                pod, "answer-unheard", f"the shim has not heard that {pod.label} is placed", pod.phase_at, chain
            )
        elif pod.task == "Pending" and pod.phase is None and self.overdue(pod.task_at, PATIENCE):
            chain = cite(pod.task_at, f"{pod.short} is ready to be sent, and stays Pending")
            self.report_pod(pod, "ask-unsent", f"the shim has not sent {pod.label} to the core", pod.task_at, chain)
        elif pod.task == "Allocated" and self.overdue(pod.task_at, PATIENCE):
            chain = cite(pod.task_at, f"{pod.short} is placed, and not bound")
            doubt = "Binding can wait minutes for volumes or for the API server."
            self.report_pod(
                pod, "bind-slow", f"{pod.label} is not bound to its node", pod.task_at, chain, **warning(doubt)
            )
        elif (
            pod.preempted_at
            and not pod.release_asked_at
            and pod.phase == "allocated"
            and self.overdue(pod.preempted_at)
        ):
            chain = cite(pod.preempted_at, f"{pod.short} is chosen as a victim; the shim does not delete it")
            self.report_pod(
                pod,
                "preemption-unheard",
                f"{pod.label} was preempted, and still runs",
                pod.preempted_at,
                chain,
                needs=self.unless_filtered(e.ReleaseRequested),
            )

    def after(self, event: e.StacksDumped | e.Notice) -> None:
        now = Mark(event.seq, event.time or self.state.time)
        if isinstance(event, e.Notice):
            if event.meaning == "deadlock":
                self._locked("a lock", "YuniKorn's lock tracking reports a potential deadlock", now, proven=False)
            return
        for group in event.groups:
            if group.on_lock and group.minutes:
                who = group.role or f"{group.count} goroutines"
                summary = f"{who} waited {group.minutes} min for a lock in {group.function}"
                # Beside a log, the requests that go unanswered are the fault, and this is their cause.
                self._locked(group.function, summary, now, proven=bool(group.role) and not self.state.shim_visible)

    def _locked(self, where: str, summary: str, now: Mark, proven: bool) -> None:
        strength = {} if proven else warning()
        self.report("locked", summary, now, cite(now, summary), key=where, label=where, subjects=[], **strength)

    def missing(self, kinds: set[str]) -> str | None:
        return None if has_shim_log(kinds) else SHIM_LOG
