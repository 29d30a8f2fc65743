"""Explaining a wrong total: by the lives that account for it or, failing that, by the stretch in which it arose."""

from ykreplay.eventstore.model.observations import DumpedQueue
from ykreplay.fsm.state import Mark
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.causes import contrast, sentences
from ykreplay.replay.diagnosis.causes.accounting import Account, account_for
from ykreplay.replay.diagnosis.causes.bounds import first_wrong_refusal
from ykreplay.replay.diagnosis.causes.case import MAX_CITED, Case
from ykreplay.replay.diagnosis.causes.ledger import MISCOUNTED, Contribution
from ykreplay.replay.diagnosis.causes.life import Life, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.drift import Drift
from ykreplay.replay.diagnosis.findings import Explanation, SharedTrait, cite


def explain_total(case: Case, drift: Drift, every: list[Drift]) -> None:
    """`drift` is as the last dump has it, and `every` has the wrong totals of all findings."""
    earliest = (case.lead.earlier and case.lead.earlier.drift) or drift
    arisen_by = earliest.seen_at
    if refusal := first_wrong_refusal(earliest, case.lives):
        arisen_by = refusal.at
        case.add_links(cite(refusal.at, sentences.wrong_refusal(drift, refusal.refused)))
    # A second fault may have added to the total since the first dump that showed it.
    for tried in [drift] if earliest is drift else [drift, earliest]:
        elsewhere = _same_total_elsewhere(tried, every, case.lives)
        if account := account_for(tried, elsewhere, case.finder, arisen_by.seq):
            _tell_account(case, account, tried)
            return
    _tell_stretch(case, drift, arisen_by)


def _tell_stretch(case: Case, drift: Drift, arisen_by: Mark) -> None:
    finding = case.finding
    if finding.first.seq in case.lives.snapshots:
        earliest_sign = next((link for link in finding.chain if link.seq == arisen_by.seq), finding.first)
        case.mark_first(earliest_sign, "it has gone wrong by now")
    since = next(iter(cite(drift.right_at, sentences.right_until(drift, case.lives))), None)
    if since and since.seq < finding.first.seq:
        case.add_links([since])
    text = sentences.unaccounted(drift, since, finding.first, case.lives)
    finding.explanation = Explanation("unknown", text, since=since, until=finding.first)


def _tell_account(case: Case, account: Account, drift: Drift) -> None:
    places = {found.place for violation in case.group.violations if (found := violation.evidence.drift)}
    shares = account.everywhere if len(places) > 1 else account.own
    first, culprits = shares[0], dict.fromkeys(share.life for share in shares)
    # One application has too few pods to compare with, and several places have more than the first.
    around = case.lives.all if len(places) > 1 or drift.of == "application" else account.others
    like = (first.life.kind, first.life.run)
    others = [life for life in around if (life.kind, life.run) == like and life.steps and life not in culprits]
    traits, shared = _what_they_share(case, account, list(culprits), len(others))
    nearest = contrast.nearest_in_time(first.life, others)
    _add_chain(case, shares, traits, nearest)
    case.name_cause(sentences.accounted(account, shares, traits, drift, len(others)), traits, list(culprits), shared)
    case.add_subjects(list(culprits))
    case.add_twin(first.life, nearest, first.step)


def _what_they_share(
    case: Case, account: Account, culprits: list[Life], others: int
) -> tuple[tuple[Trait, ...], list[SharedTrait]]:
    """Where the log's own amounts have picked them out, contrast may still tell what set it off."""
    traits = account.guess.traits
    shared = [SharedTrait(trait.of("it"), len(culprits), 0, others) for trait in traits]
    if traits != (MISCOUNTED,):
        return traits, shared
    differences = contrast.differences(culprits, case.went_well(culprits), case.finder)
    if differences and differences[0].convinces:
        return (differences[0].trait,), [differences[0].shared_by(culprits), *shared]
    return traits, shared


def _add_chain(case: Case, shares: list[Contribution], traits: tuple[Trait, ...], healthy: list[Life]) -> None:
    """How the first culprit came to be counted and what touched it, and the trigger and wrong step of each."""
    first = shares[0]
    links = case.touches(first.life, traits, healthy, until=first.step.seq)
    entered = next((step for step in first.life.steps if step.books - {"pending"}), None)
    if entered and entered.seq < first.step.seq:
        links.insert(0, entered.link(first.life.name))
    links += [share.step.link(share.life.name) for share in shares[:MAX_CITED]]
    for share in shares[1:MAX_CITED]:
        links += [step.link(share.life.name) for step in case.steps_of(share.life, traits)[:1]]
    case.add_links(links)
    case.mark_first(first.step.link(first.life.name), "the total goes wrong here")


def _same_total_elsewhere(drift: Drift, every: list[Drift], lives: Lives) -> list[Drift]:
    """That of the other leaf queues, nodes or applications in the same dump, whether it is wrong or right."""
    dump = lives.dumps.get(drift.seen_at.seq)
    if dump is None or drift.of == "user":
        return []
    if drift.of == "node":
        places = [node.name for node in dump.nodes or []]
    elif drift.of == "application":
        live = [found.id for found in dump.applications or [] if found.state not in Core.ended]
        # One that has completed held nothing in the end.
        places = list(dict.fromkeys(live + [life.key for life in lives.all if life.end and life.was_in("running")]))
    else:
        places = _leaves(dump.queues or [])
    if drift.place not in places:
        return []
    same_total = (drift.books, drift.of, drift.seen_at)
    wrong = {other.place: other for other in every if (other.books, other.of, other.seen_at) == same_total}
    return [wrong.get(place) or drift._replace(place=place, excess={}) for place in places if place != drift.place]


def _leaves(queues: list[DumpedQueue]) -> list[str]:
    parents = {queue.path.rpartition(".")[0] for queue in queues}
    return [queue.path for queue in queues if queue.path not in parents]
