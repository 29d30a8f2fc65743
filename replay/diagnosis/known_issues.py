"""Upstream tickets, as data. They annotate a finding and never create one."""

from typing import NamedTuple

from ykreplay.eventstore.model import upstream
from ykreplay.eventstore.model.releases import NEWEST, OLDEST, between
from ykreplay.replay.diagnosis.findings import Remedy, Upstream
from ykreplay.replay.diagnosis.memory import Violation


class KnownIssue(NamedTuple):
    patterns: str  # `rule/pattern`, separated by spaces
    tickets: tuple[int, ...]
    mechanism: str
    since: str
    until: str
    fixed_in: str
    remedy: Remedy
    frame: str = ""  # a crash is known by its stack, whatever the build calls itself
    commits: str = ""  # that fix it, each as `repository:hash`
    telltale: str = ""  # that the evidence must have beside the pattern


KNOWN_ISSUES = (
    KnownIssue(
        "crash/died placeholder-count/uncounted", (2562,),
        "Recovery leaves a placeholder out of its group's counters, and replacing it follows a nil pointer",
        OLDEST, "1.5.0", "1.5.1",
        Remedy("delete-pods", "Delete the pods of the half-placed gang before the next start, or it may crash again."),
        frame="ReplaceAllocation",
        commits="core:982bc48f890b",
    ),
    KnownIssue(
        "allocation-without-pod/ended-while-replacing", (2562,),
        "The shim drops a task in mid-replacement, so the allocation is never returned (the ticket has this symptom)",
        "1.5.0", NEWEST, "",
        Remedy("restart", "A restart frees the quota."),
    ),
    KnownIssue(
        "starved-ask/behind-reservation", (2976, 2784),
        "One ask whose required node is reserved stops the search for all asks of its application",
        OLDEST, "1.6.0", "1.6.1",
        Remedy("delete-pods", "Delete the pod that has the reservation, or make room for it."),
        commits="core:b02e15ea9842",
    ),
    KnownIssue(
        "starved-ask/behind-missing-node", (2976,),
        "One ask whose required node is gone stops the search for all asks of its application",
        OLDEST, "1.6.0", "1.6.1", Remedy("delete-pods", "Delete the pod whose node is gone."),
        commits="core:b02e15ea9842",
    ),
    KnownIssue(
        "ledger-mismatch/queue-preempting", (3003,),
        "A victim that is being preempted is chosen again, so its queue counts it twice and is credited once",
        OLDEST, "1.6.0", "1.6.1", Remedy("restart", "A restart rebuilds the total.", can_wait=True),
        commits="core:4d50a5a1efb0", telltale="repeated-victim",
    ),
    KnownIssue(
        "ledger-mismatch/recovered-off-node", (2788, 2895),
        "A node refuses a recovered pod that does not fit, while the queue is charged for good",
        OLDEST, "1.5.2", "1.6.0", Remedy("restart", "Restart the scheduler when the node has its full capacity again."),
        commits="core:e08a258a8a48",
    ),
    KnownIssue(
        "pod-without-ask/bind-failed", (2884, 2895), "A task whose binding fails is never tried again",
        OLDEST, "1.9.0", "the release after 1.9.0",
        Remedy("delete-pods", "Recreate the pod: delete it, and create it again unless a controller does."),
        commits="k8shim:f4ee41b13445",
    ),
    KnownIssue(
        "occupied-mismatch/adopted-uncounted", (2895,),
        "A foreign pod that arrives before its node is never added, yet is subtracted (the ticket has this symptom)",
        "1.5.0", "1.6.3", "1.7.0", Remedy("restart", "Restart the scheduler."),
        commits="k8shim:753e4f8a3ad2",
    ),
    KnownIssue(
        "occupied-mismatch/uncounted-after-return", (),
        "The core keeps a removed node's foreign pods, so it does not count them when the node registers again",
        "1.7.0", NEWEST, "", Remedy("restart", "Restart the scheduler."),
    ),
    KnownIssue(
        "occupied-mismatch/uncounted-after-return", (),
        "The shim counts a foreign pod only when it first sees it, so a node that registers again has none counted",
        OLDEST, "1.4.0", "", Remedy("restart", "Restart the scheduler."),
    ),
    KnownIssue(
        "stale-setting/node-removal-missed", (),
        "The shim follows the nodes only once it has recovered, so one that is deleted during recovery stays for good",
        OLDEST, "1.4.0", "1.5.0", Remedy("restart", "Restart the scheduler."),
        commits="k8shim:d79cafc824de", telltale="unfollowed",
    ),
    KnownIssue(
        "stale-setting/node-state", (),
        "The shim drops an uncordon that comes before it has acted on the cordon, so the node stays closed",
        OLDEST, "1.4.0", "1.5.0", Remedy("configure", "Cordon the node and uncordon it again."),
        commits="k8shim:d79cafc824de", telltale="lost-uncordon",
    ),
    KnownIssue(
        "pod-without-ask/not-recovered", (),
        "Recovery leaves out a running pod whose node is absent, and does not count it when the node returns",
        OLDEST, "1.4.0", "1.5.0", Remedy("restart", "Restart the scheduler once the node is back."),
        commits="k8shim:d79cafc824de", telltale="orphaned",
    ),
    KnownIssue(
        "stale-setting/queue-drained-away", (2527,),
        "A queue that is configured again while it drains goes on draining, and is removed once it is empty",
        OLDEST, "1.5.2", "1.6.0", Remedy("configure", "Change the configuration once more; the reload adds the queue."),
        commits="core:5ddcbbbddd38",
    ),
    KnownIssue(
        "gang-deadlock/deadlock manifest-pitfall/deadlock", (2860,),
        "A gang is admitted if it fits the queue's maximum, free or not (the ticket has this symptom)",
        OLDEST, NEWEST, "",
        Remedy("delete-pods", "Delete one gang. To prevent it, set maxapplications or a shorter placeholder timeout."),
    ),
    KnownIssue(
        "pod-without-ask/joined-ended-application", (1706, 2860),
        "The shim never forgets a failed application, so later pods with its id are not submitted",
        OLDEST, "1.4.0", "1.5.0", Remedy("configure", "Give the pods another application id."),
        commits="k8shim:59ce2f7e1609",
    ),
    KnownIssue(
        "pod-without-ask/left-by-application", (),
        "The shim drops an application that the core has completed, with the pods that it has yet to submit",
        OLDEST, NEWEST, "",
        Remedy("delete-pods", "Recreate the pod: delete it, and create it again unless a controller does."),
    ),
    KnownIssue(
        "pod-without-ask/placeholder-lost", (),
        "A placeholder that is deleted before its gang is complete is not made again, so the gang awaits its timeout",
        OLDEST, NEWEST, "", Remedy("resubmit", "Submit the application again, under another id."),
    ),
    KnownIssue(
        "request-backlog/ask-unanswered", (2630,),
        "In a reload the shim holds a lock while it waits for the core, which needs that lock to finish an ask",
        OLDEST, "1.5.1", "1.5.2", Remedy("restart", "The two halves are deadlocked, so restart the scheduler."),
        commits="k8shim:6aa6afed0ccc", telltale="in-reload",
    ),
    KnownIssue(
        "request-backlog/deletion-failed", (),
        "The shim tries only once to delete a victim or a placeholder, so what waits for its room waits for good",
        OLDEST, NEWEST, "", Remedy("delete-pods", "Delete the pod yourself."),
    ),
    KnownIssue(
        "ask-without-pod/pod-ended", (2329,),
        "The core can take the shim's requests out of order, so an ask that is overtaken by its release stays",
        OLDEST, "1.4.0", "1.5.0", Remedy("restart", "Restart the scheduler."),
        commits="core:bce75ba32684", telltale="asked-after-its-end",
    ),
    KnownIssue(
        "request-backlog/application-unanswered request-backlog/ask-unanswered ask-without-pod/pod-ended "
        "ask-without-pod/pod-unknown", (2526,),
        "Trying every ask on every node leaves the core no time for the shim's requests (the ticket has this symptom)",
        "1.5.0", NEWEST, "1.9.0 in part; 1.8.0 has an opt-in back-off",
        Remedy("look", "Let the core catch up. A restart brings the same asks back."),
        commits="core:ea164ef95d8a core:e41a426c8270",
    ),
    KnownIssue(
        "allocation-without-pod/ended-before-recovery", (2779, 2526),
        "For a pod that ends while it is being recovered, the shim releases only the ask",
        "1.5.0", "1.5.2", "1.6.0", Remedy("restart", "Restart the scheduler."),
        commits="k8shim:2278b3217c70",
    ),
    KnownIssue(
        "placeholder-count/too-small starved-ask/placeholder-too-small manifest-pitfall/too-small", (2926,),
        "A placeholder dropped as too small still counts as available, so the real pod waits for it",
        OLDEST, "1.6.0", "1.6.1",
        Remedy("configure", "Set the task group's minResource to at least what the pod requests."),
        commits="core:9869540b7a4c",
    ),
    KnownIssue(
        "occupied-mismatch/foreign-pod-missed", (3317,), "The shim does not tell the core when a foreign pod is bound",
        "1.8.0", "1.8.0", "1.9.0", Remedy("restart", "Restart the scheduler."),
        commits="k8shim:2337ff5e2fb4",
    ),
    KnownIssue(
        "application-state/rejected-on-restart", (2498,),
        "Recovery places applications as if they were new, and fails the pods of one that it cannot place",
        "1.5.0", "1.5.2", "1.6.0",
        Remedy("resubmit", "Submit the application again. Remove a queue only when it is empty."),
        commits="k8shim:aa20c7b0cfc4", telltale="not-placed",
    ),
    KnownIssue(
        "application-state/rejected-on-restart", (),
        "Recovery checks a gang against its queue as if it were new, and rejects it if the queue has since changed",
        OLDEST, NEWEST, "",
        Remedy("resubmit", "Submit it again. Lower a queue's maximum only as far as its running gangs still fit."),
        telltale="gang-refused",
    ),
    KnownIssue(
        "ledger-mismatch/node-total", (),
        "A placeholder's node that is refused and then accepted within one swap is charged for both pods, for good",
        OLDEST, "1.4.0", "", Remedy("restart", "A restart rebuilds the total."), telltale="early-swap",
    ),
    KnownIssue(
        "starved-ask/over-in-other-resource queue-over-maximum/refuses-others", (2790,),
        "A queue that is over its maximum in one resource takes no ask for any other",
        OLDEST, "1.5.2", "1.6.0", Remedy("configure", "Raise the queue's maximum above its usage."),
        commits="core:d25ccffb0143",
    ),
    KnownIssue(
        "application-state/lingers-new", (3089,), "An application whose pods go before it has an ask is never removed",
        OLDEST, "1.8.0", "1.9.0", Remedy("none", "It holds no capacity, so it can stay."),
        commits="k8shim:f0c70d44cafd",
    ),
    KnownIssue(
        "application-state/lingers-new-after-acceptance", (),
        "An application whose pods go between its acceptance and its first ask is never removed, despite YUNIKORN-3089",
        OLDEST, NEWEST, "", Remedy("none", "It holds no capacity, so it can stay."),
    ),
    KnownIssue(
        "application-state/lingers-resumed", (),
        "A Soft gang that times out with no pod left goes back to Accepted for good",
        OLDEST, NEWEST, "",
        Remedy("configure", "It takes one of the queue's maxapplications. One short pod with its id lets it finish."),
    ),
    KnownIssue(
        "application-state/failed-on-restart", (),
        "After a restart a running gang reserves again with its timer run out, and a Hard one fails all its pods",
        "1.5.0", NEWEST, "",
        Remedy("resubmit", "Submit the application again. Gangs of the Soft style survive a restart."),
    ),
    KnownIssue(
        "application-state/placeholders-kept", (2779,),
        "The shim drops the release of a placeholder that times out before its application runs",
        OLDEST, "1.5.2", "1.6.0", Remedy("delete-pods", "Delete the placeholders."),
        commits="k8shim:2278b3217c70",
    ),
    KnownIssue(
        "pod-without-ask/placeholder-stranded", (),
        "A recovered application that skips its reservation neither submits nor deletes its waiting placeholders",
        OLDEST, NEWEST, "", Remedy("delete-pods", "Delete the placeholders."),
    ),
    KnownIssue(
        "ledger-mismatch/failed-with-allocations", (),
        "A Hard gang that times out in mid-recovery leaves its running pods charged to their nodes",
        OLDEST, "1.4.0", "1.5.0", Remedy("restart", "Restart the scheduler once the gang's placeholders are gone."),
    ),
    KnownIssue(
        "ledger-mismatch/completed-in-swap", (),
        "The swap of its last placeholder ends an application that is Completing, and the real pod's charge stays",
        OLDEST, NEWEST, "", Remedy("restart", "A restart frees the room."),
    ),
    KnownIssue(
        "ledger-mismatch/admitted-count-above", (),
        "An application that reserves room and never runs stays counted against the maxapplications of parent queues",
        OLDEST, NEWEST, "", Remedy("configure", "Raise that maxapplications by the number of applications named."),
    ),
    KnownIssue(
        "queue-over-maximum/in-recovery", (), "Scheduling begins before all running pods have been counted again",
        "1.5.0", NEWEST, "", Remedy("none", "It ends as the queue's pods do."),
    ),
    KnownIssue(
        "ledger-mismatch/running-count", (1919,), "An application that ends while Starting stays counted as running",
        OLDEST, OLDEST, "1.4.0",
        Remedy("restart", "Restart the scheduler before the count reaches the queue's maxapplications."),
        commits="core:80c3788e873d",
    ),
    KnownIssue(
        "occupied-mismatch/negative", (), "A foreign pod that is created on its node is subtracted but never added",
        OLDEST, OLDEST, "1.4.0", Remedy("restart", "Restart the scheduler."),
        commits="k8shim:36a1be264273",
    ),
    KnownIssue(
        "ledger-mismatch/off-node ledger-mismatch/orphan", (2978,),
        "An ask that is reserved on one node and placed on another is charged to the second, but bound to the first",
        "1.6.0", "1.6.0", "1.6.1", Remedy("restart", "Restart the scheduler."), commits="core:9b1745ab4990",
    ),
    KnownIssue(
        "ledger-mismatch/queue-total", (3036,),
        "A release that races with its application's end is not credited to the queue",
        "1.6.0", "1.6.1", "1.6.2", Remedy("restart", "A restart frees the quota."), commits="core:37c1ee86264d",
    ),
)  # fmt: skip


def issues_of(violation: Violation) -> list[tuple[KnownIssue, Upstream]]:
    found = []
    for issue in KNOWN_ISSUES:
        matches = f"{violation.rule}/{violation.evidence.pattern}" in issue.patterns.split()
        if matches and issue.telltale in ("", violation.evidence.telltale) and (basis := _basis(issue, violation)):
            tickets = [f"YUNIKORN-{ticket}" for ticket in issue.tickets]
            links = list(map(upstream.ticket_address, tickets)), commit_addresses(issue)
            found.append((issue, Upstream(tickets, issue.mechanism, issue.fixed_in, issue.remedy.text, basis, *links)))
    return found


def commit_addresses(issue: KnownIssue) -> list[str]:
    return [upstream.commit_address(*commit.split(":")) for commit in issue.commits.split()]


def _basis(issue: KnownIssue, violation: Violation) -> str | None:
    if issue.frame and violation.evidence.stack:
        return "same stack" if any(issue.frame in frame for frame in violation.evidence.stack[:4]) else None
    if not violation.evidence.subjects:
        return None
    affected = set(between(issue.since, issue.until))
    if violation.releases and affected.issuperset(violation.releases):
        return "same pattern and release"
    if issue.tickets and (not violation.releases or not affected.isdisjoint(violation.releases)):
        return f"same pattern, if the release is {issue.since} to {issue.until}"
    return None
