from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import ApplicationHistory, PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.questions.stats.figures import figures_by_queue


def at(seconds):
    return None if seconds is None else Mark(1, (1000 + seconds) * SECOND)


def pod(uid, added, bound, ended=None, application="a", **others):
    known = {
        "uid": uid,
        "run": 1,
        "queue": "root.a",
        "application": application,
        "added": at(added),
        "asked": at(added),
    }
    known |= {"placed": at(bound), "bound": at(bound), "ended": at(ended), "ending": ended and "finished"}
    return PodHistory(**known | others)


def test_the_spread_of_waits():
    found = figures_by_queue([pod(str(wait), 0, wait) for wait in range(1, 21)])["root.a"]
    assert [found[f"{name}_wait"] for name in ("mean", "median", "p95", "longest")] == [10.5, 10.5, 19, 20]
    assert found["mean_application_seconds"] is None


def test_placeholders_are_not_pods_and_an_endless_wait_is_counted_apart():
    found = figures_by_queue([pod("1", 0, 2), pod("2", 0, 50, placeholder=True), pod("3", 0, None)])["root.a"]
    assert (found["pods"], found["mean_wait"], found["never_started"]) == (2, 2, 1)


def test_an_id_that_is_used_again_is_another_application():
    pods = [pod("1", 0, 1, 5), pod("2", 2, 3, 10), pod("3", 500, 501, 520)]
    first = ApplicationHistory("a", 1, "root.a", None, [], None, at(40), "Completed")
    assert figures_by_queue(pods, [first])["root.a"]["mean_application_seconds"] == 15


def test_no_pods():
    assert figures_by_queue([]) == {}
