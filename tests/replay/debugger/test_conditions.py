import pytest

import replay
from support.evidence import EXAMPLE, MIXED, RECORDINGS, logs_of
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.session import Session


def hits(incident, stop, backwards=False):
    session, found = Session(incident), []
    session.go(len(incident) if backwards else 0)
    session.add_stop(stop)
    while session.run(backwards):
        found.append(session.seq)
    return sorted(found)


@pytest.fixture(scope="module")
def incident(recordings):
    with replay.load(*logs_of(recordings / MIXED)) as opened:
        yield opened


def test_a_condition_on_fields(incident):
    placed = [event for event in incident.events() if event.kind == "Allocated"]
    node, name = placed[0].node, incident.naming.short(placed[0].pod)
    wanted = [event.seq for event in placed if event.node == node and event.resource["vcore"] >= 500]
    assert (
        hits(incident, stops.breakpoint_on(incident, f"Allocated if node == {node} and resource/cpu >= 500m"))
        == wanted
        != []
    )
    for pod in (name, f"{name}*"):
        assert placed[0].seq in hits(incident, stops.breakpoint_on(incident, f"Allocated if pod == {pod}"))
    with pytest.raises(replay.UsageError, match="did you mean node"):
        stops.breakpoint_on(incident, "Allocated if nod == n1")


@pytest.mark.parametrize("backwards", [False, True])
def test_a_wildcard_stops_wherever_one_of_its_names_would(incident, backwards):
    nodes = [node.name for node in incident.nodes()]
    each = {
        seq for n in nodes for seq in hits(incident, stops.breakpoint_on(incident, f"nodes/{n}/allocated/pods > 1"))
    }
    assert hits(incident, stops.breakpoint_on(incident, "nodes/*/allocated/pods > 1"), backwards) == sorted(each) != []


def debug(cli, *commands):
    return cli("debug", EXAMPLE, "--json", *(part for command in commands for part in ("-c", command))).json_lines


def test_hit_counts(cli):
    asks = [event["seq"] for event in cli("events", EXAMPLE, "--json").json_lines if event["kind"] == "AskAdded"]
    replies = debug(cli, "goto start", "break AskAdded", "ignore 1 1", "continue", "continue 2", "breakpoints")
    assert [replies[3]["seq"], replies[4]["seq"], replies[5]["breakpoints"][0]["hits"]] == [asks[1], asks[3], 4]


def test_search_in_both_directions(cli):
    lines = (EXAMPLE / "scheduler.log").read_text().splitlines()
    places = [f"scheduler.log:{number}" for number, line in enumerate(lines, 1) if "task added" in line]
    replies = debug(cli, "goto start", "/task added", "search", "rev search", "rev search", "search TASK ADDED")
    assert [reply["found"] for reply in replies[1:]] == [places[0], places[1], places[0], None, None]


def test_the_questions_at_the_prompt(cli):
    replies = debug(cli, "goto end", "pending", "stats by node start here", "compare 50", "changes", "code 1")
    assert [reply.get("error") for reply in replies] == [None] * 6
    assert (replies[1]["groups"][0]["reason"], replies[2]["by"]) == ("queue", "node")


@pytest.mark.parametrize("name", [name for name in RECORDINGS if "timeout" in name or "mixed" in name])
def test_a_pod_s_history_has_the_event_that_drops_its_ask(recordings, name):
    with replay.load(*logs_of(recordings / name)) as opened:
        dropped = [pod for pod in opened.pods() if pod.asked and pod.released and not pod.placed]
        assert [p.name for p in dropped if p.released.seq not in {event.seq for event in opened.events(p.uid)}] == []
