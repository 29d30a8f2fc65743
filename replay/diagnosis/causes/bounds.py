"""By when a total had gone wrong, from the scheduler's own refusals."""

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.resources import exceeded, total
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis.causes.life import Life
from ykreplay.replay.diagnosis.causes.lives import Lives, LoggedRefusal
from ykreplay.replay.diagnosis.drift import Book, Drift

_LAG = 3 * SECOND  # a refusal is published a second or two after it was made
_MAX_TRIED = 50


def first_wrong_refusal(drift: Drift, lives: Lives) -> LoggedRefusal | None:
    """The first time that the queue refused what, by the log, it had room for."""
    dump = lives.dumps.get(drift.seen_at.seq)
    settings = (
        next((queue.settings for queue in dump.queues or [] if queue.path == drift.place), None) if dump else None
    )
    book = drift.books[0]
    if drift.of != "queue" or settings is None or book not in ("queue", "running"):
        return None
    # The dump's limits are known to have held only since the last reload.
    since = max([drift.right_at.seq, *(reload.seq for reload in lives.reloads if reload.seq < drift.seen_at.seq)])
    inside = [life for life in lives.all if within(life.queue, drift.place) and life.was_in(book)]
    refusals = [
        refusal
        for refusal in lives.refusals.values()
        if since < refusal.at.seq < drift.seen_at.seq and within(refusal.refused.queue, drift.place)
    ]
    for refusal in refusals[:_MAX_TRIED]:
        holders = [life for life in inside if life.run == refusal.refused.run and _held(life, book, refusal.at.time)]
        if _only_the_drift_explains(refusal.refused, holders, drift, settings):
            return refusal
    return None


def _held(life: Life, book: Book, time: int) -> bool:
    """At any moment in which the refusal may have been made."""
    before = [step for step in life.steps if step.time < time - _LAG]
    if book in (before[-1].books if before else life.books_before):
        return True
    return any(book in step.books for step in life.steps if time - _LAG <= step.time <= time)


def _only_the_drift_explains(refused: Life, holders: list[Life], drift: Drift, settings: QueueSettings) -> bool:
    if drift.books[0] == "running":
        most = len(holders) + sum(drift.excess.values())
        return refused.kind == "application" and len(holders) < settings.max_applications <= most
    if refused.size is None or any(life.size is None for life in holders):
        return False
    used = total(*(life.size for life in holders))
    fits = not exceeded(refused.size, used, settings.maximum)
    return fits and bool(exceeded(refused.size, total(used, drift.excess), settings.maximum))
