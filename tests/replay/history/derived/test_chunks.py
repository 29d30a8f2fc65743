from ykreplay.fsm.history import ApplicationHistory, History, NodeHistory, PodHistory
from ykreplay.fsm.state import NEVER, Mark, Stage
from ykreplay.replay.history.derived.chunks import columns_in, from_columns, parts_in, to_chunk

PODS = [
    PodHistory("a", 1),
    PodHistory("b", 2, name="n/\0b", resource={"vcore": 2**70}, placeholder=False, priority=-1, ending="restart"),
    PodHistory("c", 2, resource={}, added=Mark(3, 0), asked=NEVER, placed=Mark(4, 2**62), bound=Mark(0, 5)),
]


def test_every_value_comes_back_as_it_was():
    application = ApplicationHistory("a", 1, None, "", [Stage("New", Mark(1, 2))], None, Mark(5, 0), "Removed")
    chunk = to_chunk([PODS[0], application, *PODS[1:]])
    assert [parts_in(chunk, kind) for kind in (PodHistory, ApplicationHistory, NodeHistory)] == [
        PODS,
        [application],
        [],
    ]
    assert from_columns(PodHistory, columns_in(chunk, PodHistory), [2, 0]) == [PODS[2], PODS[0]]


def test_a_new_kind_of_history_needs_only_its_class():
    class Spell(History):
        queue: str
        since: Mark
        holders: list[tuple[str, float]]

    spells = [Spell("root.a", Mark(1, 2), [("x", 0.5)]), Spell("root.a", Mark(2, 0), [])]
    assert parts_in(to_chunk([*PODS, *spells]), Spell) == spells
