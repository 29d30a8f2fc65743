"""Explaining a finding whose subjects are known, by what sets them apart."""

from ykreplay.replay.diagnosis.causes import contrast, sentences
from ykreplay.replay.diagnosis.causes.case import Case, names_in
from ykreplay.replay.diagnosis.causes.floods import Stall, flood_behind
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep
from ykreplay.replay.diagnosis.evidence import full_names
from ykreplay.replay.diagnosis.findings import Explanation, Remedy, SharedTrait

_MAX_SHARED = 3


def explain_subjects(case: Case, is_one_of_many: bool) -> None:
    """Findings of one pattern are kept apart by queue, so a place that the subjects of one share tells nothing."""
    finding, subjects = case.finding, _subjects(case)
    if not subjects:
        return
    if case.lead.evidence.waits_for_nothing and (stall := flood_behind(subjects, case.lives, finding.until)):
        _tell_flood(case, stall)
        return
    first, healthy = subjects[0], case.went_well(subjects)
    differences = contrast.differences(subjects, healthy, case.finder)
    if is_one_of_many:
        differences = [one for one in differences if one.trait.rank == "notable"]
    best = differences[0] if differences and differences[0].convinces else None
    traits = [best.trait] if best else []
    trigger = next(iter(case.steps_of(first, traits)), None)
    case.add_links(case.touches(first, traits, healthy, until=finding.noticed))
    _mark_better_first(case, first, trigger)
    if best:
        as_rare = [one for one in differences if one.convinces and one.others_with_it == best.others_with_it]
        shared = [one.shared_by(subjects) for one in as_rare[:_MAX_SHARED]]
        case.name_cause(sentences.set_apart(subjects, best, trigger), traits, subjects, shared)
    else:
        hint = next((one for one in differences if one.is_a_hint), None)
        shared = [hint.shared_by(subjects)] if hint else []
        finding.explanation = Explanation(
            "unknown", sentences.not_set_apart(subjects, len(healthy), hint), shared=shared
        )
    case.add_twin(first, healthy, trigger if trigger and trigger.seq == finding.first.seq else None)


def _subjects(case: Case) -> list[Life]:
    """Those of which the evidence has steps. None, unless the first is one of them, as the chain is about it."""
    found = [case.lives.find(name, violation.noticed.seq) for name, violation in names_in(case.group)]
    first = found[0]
    if first is None or not first.steps:
        return []
    return list(dict.fromkeys(life for life in found if life and life.steps and life.kind == first.kind))


def _mark_better_first(case: Case, life: Life, trigger: LifeStep | None) -> None:
    """Where the rule knows only when the damage was seen, or when a wait began, the life tells more."""
    finding = case.finding
    if finding.first.seq in case.lives.snapshots:
        after = 0
    elif case.lead.evidence.waits_for_nothing:
        after = finding.first.seq
    else:
        return
    # An application that has ended was left behind at its end, whatever set it apart before.
    if trigger and trigger.seq > after and not life.end:
        case.mark_first(trigger.link(life.name), "it parts here from those that went well")
        return
    last = min(life.end or finding.noticed, finding.noticed - 1)
    steps = [step for step in life.steps if after < step.seq <= last]
    if changes := [step for step in steps if step.trait.rank != "incidental" and not step.trait.is_message]:
        case.mark_first(changes[-1].link(life.name), "this is the last step that touches it")


def _tell_flood(case: Case, stall: Stall) -> None:
    flood, life = stall.flood, stall.flood.life
    asks, _ = life.moves("pending")
    start = flood.first.link(life.name)
    start.text += f", {flood.count:,} times"
    case.add_links([step.link(life.name) for step in asks[-1:]])
    case.mark_first(start, "no pod is placed after this")
    shared = SharedTrait("it asks while the flood goes on", stall.asked_during, 0, stall.placed_before)
    case.name_cause(sentences.flooded(stall), traits=[], culprits=[life], shared=[shared])
    case.add_subjects([life])
    if life.pod and "pending" in life.books:
        case.finding.remedy = Remedy("delete-pods", sentences.stop_the_flood(life), full_names(life.pod))
