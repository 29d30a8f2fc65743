import replay
from support.scenario import Scenario
from ykreplay.eventstore.model.configuration import Partition
from ykreplay.eventstore.model.events import ConfigurationReloaded
from ykreplay.eventstore.model.observations import PartitionSettings, QueueSettings, UserLimit
from ykreplay.eventstore.model.queue_tree import partition_settings
from ykreplay.fsm.history import SettingsHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.questions.configuration import changes


def told(*steps):
    history = [
        SettingsHistory(step, Mark(seq, seq))
        if isinstance(step, str)
        else SettingsHistory("dump", Mark(seq, seq), {"root": QueueSettings({"vcore": seq}), "root.a": step})
        for seq, step in enumerate(steps, 1)
    ]
    return [(c.at.seq, c.among, c.differences and [one.text for one in c.differences]) for c in changes(history)]


SMALL, LARGE = QueueSettings({"vcore": 12000}), QueueSettings({"vcore": 24000})
RAISED = ["the maximum of root.a goes from 12 CPU to 24 CPU"]


def test_the_dumps_around_a_reload_say_what_it_changed():
    assert told(SMALL, "reload", LARGE, LARGE) == [(2, 1, RAISED)]
    assert told(SMALL, "reload", SMALL) == [(2, 1, [])]


def test_without_a_dump_on_one_side_it_is_unknown():
    assert told("reload", LARGE, "reload") == [(1, 1, None), (3, 1, None)]


def test_either_of_two_reloads_may_have_done_it():
    assert told(SMALL, "reload", "reload", LARGE) == [(2, 2, RAISED), (3, 2, RAISED)]


def test_a_restart_or_a_dump_counts_only_if_something_differs():
    assert told(SMALL, "restart", SMALL, "restart", LARGE, SMALL)[0] == (4, 1, RAISED)
    limited = QueueSettings({"vcore": 12000}, limits=[UserLimit(["ann"], applications=2)])
    assert told(SMALL, limited) == [(2, 1, ["the limit for user ann of root.a goes from none to 2 applications"])]


def test_a_lowered_maximum_is_shown_at_the_reload_and_blamed_for_a_wait(cli):
    story = Scenario()
    story.application()
    story.run("first")
    story.dump(QueueSettings({"vcore": 4000}))
    story.wait(5)
    story.add(ConfigurationReloaded)
    story.ask("second")
    story.wait(20)
    story.dump(QueueSettings({"vcore": 1000}))
    with replay.append(story.events) as incident:
        for answer in (incident.why("second"), incident.pending().groups[0].answer):
            assert answer.text.endswith("its maximum went from 4 CPU to 1 CPU")
        assert incident.stats().groups["root.a"]["seconds_at_limit"] >= 20
    assert "~ maximum of root.a: 4 CPU -> 1 CPU" in cli("replay").out


def test_the_partition_s_settings_are_compared_only_where_both_are_known_and_are_put_in_words():
    def between(*partitions):
        dumps = [SettingsHistory("dump", Mark(seq, seq), partition=one) for seq, one in enumerate(partitions, 1)]
        return [one.text for change in changes(dumps) for one in change.differences]

    even = PartitionSettings("fair", {"vcore": 1.0, "memory": 1.0}, preemption=True)
    assert between(PartitionSettings("fair"), even) == between(partition_settings(Partition()), even) == []
    assert between(even, PartitionSettings("fair", {"vcore": 2.5})) == [
        "the resource weighting of the partition goes from 1 for memory, 1 for CPU to 2.5 for CPU"
    ]
