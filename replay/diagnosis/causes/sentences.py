"""An explanation in words. Every inference comes with its counts."""

from collections.abc import Sequence

from ykreplay.eventstore.model.resources import Resource, format_resource, total
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.diagnosis.causes.accounting import Account
from ykreplay.replay.diagnosis.causes.contrast import FEWEST_OTHERS, Distinction
from ykreplay.replay.diagnosis.causes.floods import Stall
from ykreplay.replay.diagnosis.causes.ledger import Contribution
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.drift import Drift
from ykreplay.replay.diagnosis.findings import Link
from ykreplay.replay.diagnosis.wording import counted, enumerate_some


def accounted(account: Account, shares: list[Contribution], traits: Sequence[Trait], drift: Drift, others: int) -> str:
    culprits = list(dict.fromkeys(share.life for share in shares))
    text = _all_of(traits, _each_of(culprits))
    details = {share.step.detail for share in shares}
    if len(details) == 1 and account.guess.moment == "step" and shares[0].step.detail:
        text += f" ({shares[0].step.detail})"
    if len(shares) > len(culprits) == 1 and traits[0].repeats:
        text += f", {len(shares) + 1:,} times in all"
    elif len(shares) > len(culprits):
        text += ", twice" if len(shares) == 2 else f", {len(shares):,} times in all"
    summed = total(*(share.amount for share in shares))
    if any(name not in drift.excess for share in account.own for name in share.amount):
        summed = {name: amount for name, amount in summed.items() if name in drift.excess}
    makes = "The extra times make" if traits[0].repeats and len(shares) > 1 else "That makes"
    text += f". {makes} {_amount(summed)}, which is exactly the difference"
    text += f" ({_counts(len(culprits), 0, others, culprits[0])})."
    if account.or_on_entering:
        text += " The mark is where the first left the total; a slip as it entered would look the same."
    return text


def _amount(resource: Resource) -> str:
    if set(resource) == {"applications"}:
        return counted(abs(resource["applications"]), "application")
    return format_resource({name: abs(amount) for name, amount in resource.items()})


def unaccounted(drift: Drift, since: Link | None, until: Link, lives: Lives) -> str:
    if not any(life.seen_from_start and life.pod for life in lives.all):
        return "only the scheduler's log can show when and how the total went wrong."
    kind = "applications" if "running" in drift.books else "pods"
    text = f"no {kind} that have a step or a property in common add up to the difference."
    if since and since.time and until.time:
        return f"{text} It arose between {format_time(since.time)} and {format_time(until.time)}."
    return f"{text} It arose before {format_time(until.time) or 'the dump'}."


def right_until(drift: Drift, lives: Lives) -> str:
    if drift.right_at.seq in lives.dumps:
        return "in this dump the total is still right"
    return "the evidence of this run begins"


def wrong_refusal(drift: Drift, refused: Life) -> str:
    return f"{drift.place} refuses {refused.name}, although by the log it has room"


def set_apart(subjects: list[Life], difference: Distinction, step: LifeStep | None) -> str:
    text = difference.trait.of(_each_of(subjects))
    if step and step.detail and len(subjects) == 1:
        text += f" ({step.detail})"
    counts = _counts(len(subjects), difference.others_with_it, difference.others, subjects[0])
    return f"{text}: {counts} that went well."


def not_set_apart(subjects: list[Life], others: int, hint: Distinction | None) -> str:
    kind, them = subjects[0].kind, "them" if len(subjects) > 1 else "it"
    if others < FEWEST_OTHERS:
        return f"the evidence has too few {kind}s that went well to compare {them} with."
    if hint is None:
        return f"nothing in the evidence sets {them} apart from the {counted(others, kind)} that went well."
    counts = _counts(len(subjects), 0, hint.others, subjects[0])
    return f"too few {kind}s went well to rule out chance. A hint: {hint.trait.of(_each_of(subjects))} ({counts})."


def flooded(stall: Stall) -> str:
    flood = stall.flood
    return (
        f"the scheduler is busy with {flood.life.name}, and gets to no other pod. The log repeats one line about it "
        f"{flood.count:,} times. Pods placed in that time: 0 of {stall.asked_during:,} that waited, against "
        f"{stall.placed_before:,} before it."
    )


def stop_the_flood(life: Life) -> str:
    name = life.pod.label if life.pod else life.name
    return (
        f"Delete {name}, or make it smaller, in the controller that made it if there is one. "
        "It is still there, so a restart would not help."
    )


def whenever(traits: Sequence[Trait], like: Life) -> str:
    """The trigger, of no life in particular."""
    return _all_of(traits, "an application" if like.kind == "application" else f"a {like.kind}")


def _all_of(traits: Sequence[Trait], who: str) -> str:
    first, *more = traits
    return " and ".join([first.of(who), *(trait.of("it") for trait in more)])


def _each_of(lives: list[Life]) -> str:
    if len(lives) > 1 and any(life.is_unnamed for life in lives):
        return f"each of {counted(len(lives), lives[0].kind)}"
    names = enumerate_some(life.name for life in lives)
    return names if len(lives) == 1 else f"each of {names}"


def _counts(subjects: int, with_it: int, others: int, like: Life) -> str:
    return f"{subjects:,} of {subjects:,}, against {with_it:,} of {counted(others, f'other {like.kind}')}"
