"""The same evidence as people save, export and paste it."""

import json
import textwrap

import pytest
import yaml

import replay
from support.evidence import EXAMPLE, PANIC, beliefs, outline
from support.shapes import LINES, SHAPES, each


def load(tmp_path, content, *others):
    (path := tmp_path / "evidence").write_bytes(content if isinstance(content, bytes) else content.encode())
    return replay.load(path, *others)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_in_any_shape_gives_the_same_state_and_findings(shape, tmp_path):
    with load(tmp_path, SHAPES[shape]()) as shaped, replay.load(EXAMPLE / "scheduler.log") as clean:
        assert beliefs(shaped) == beliefs(clean)
        assert outline(shaped) == outline(clean)
    assert [path.name for path in tmp_path.iterdir()] == ["evidence"]


def test_rotated_and_overlapping_files_count_once(tmp_path):
    for name, lines in {
        "s.log.2": LINES[:90],
        "s.log.1": LINES[90:150],
        "s.log": LINES[150:],
        "copy": LINES[100:200],
    }.items():
        (tmp_path / name).write_text(each(str, lines))
    with replay.load(tmp_path) as shaped, replay.load(EXAMPLE / "scheduler.log") as clean:
        assert beliefs(shaped) == beliefs(clean)
        assert [link.source for link in shaped.findings[0].chain[:3]] == ["s.log.1:7", "s.log.1:8", "s.log.1:10"]


def test_an_overlap_hides_only_as_many_equal_lines_as_the_other_file_has(tmp_path):
    at = next(index for index, line in enumerate(LINES) if "task added" in line)
    (tmp_path / "earlier").write_text(each(str, LINES[: at + 5]))
    (tmp_path / "later").write_text(each(str, [*LINES[at - 5 : at], LINES[at], *LINES[at:]]))
    with replay.load(tmp_path) as shaped, replay.load(EXAMPLE / "scheduler.log") as clean:
        added = [[event.kind for event in incident.events()].count("PodAdded") for incident in (shaped, clean)]
    assert added[0] == added[1] + 1


SAVED = {
    "byte-order mark": lambda document: json.dumps(document).encode("utf-8-sig"),
    "utf-16 and crlf": lambda document: json.dumps(document, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda document: json.dumps(document, indent="\t").encode(),
    "markdown": lambda document: f"Here:\n\n```json\n{json.dumps(document, indent=2)}\n```\n".encode(),
    "jira": lambda document: f"{{code}}\n{json.dumps(document, indent=2)}\n{{code}}\n".encode(),
    "terminal": lambda document: f"$ curl -s x\n{json.dumps(document)}me@host:~$ ".encode(),
    "sorted keys": lambda document: json.dumps(document, sort_keys=True).encode(),
}


@pytest.mark.parametrize("saved", [*SAVED, "yaml"])
def test_a_dump_and_a_pod_list_in_any_form_give_the_same_findings(saved, recordings, tmp_path):
    folder = recordings / "2895-abandoned-pod-1.5.2"
    dump, pods = (json.loads((folder / name).read_text()) for name in ("dump-1.json", "pods-1.json"))
    (tmp_path / "dump-1").write_bytes(SAVED.get(saved, SAVED["tabs"])(dump))
    (tmp_path / "pods-1").write_bytes(SAVED[saved](pods) if saved in SAVED else yaml.safe_dump(pods).encode())
    with replay.load(tmp_path) as shaped, replay.load(folder / "dump-1.json", folder / "pods-1.json") as clean:
        assert [report.kind for report in shaped.files] == ["dump", "pods"]
        assert outline(shaped) == outline(clean) != []


def test_a_pasted_crash_is_known_by_its_wrapped_and_masked_stack(recordings, tmp_path):
    lines = (recordings / PANIC / "scheduler-2.log").read_text().splitlines()[149:]
    pasted = each(lambda line: textwrap.fill(line, 80, break_long_words=False, break_on_hyphens=False), lines)
    with load(
        tmp_path, "Ours died, see YUNIKORN-1:\n" + pasted.replace("yunikorn-core@", "[email protected]")
    ) as incident:
        [crash] = incident.findings
    assert (crash.rule, crash.known_issues) == ("crash", ["YUNIKORN-2562"])
    assert "spark-pi" in crash.subjects


def attempt(second, key):
    fields = f'{{"allocationKey": "{key}", "error": "predicates were not running because pod was not found in cache"}}'
    return f"2026-01-01T00:00:{second:02}.000Z DEBUG core node.go:1 running predicates failed {fields}\n"


@pytest.mark.parametrize(("last", "faults"), [(5, []), (30, ["ask-without-pod"])])
def test_a_miss_in_the_cache_is_proof_once_it_outlasts_the_grace(last, faults, tmp_path):
    with load(tmp_path, attempt(0, "key-1") + attempt(last, "key-1")) as incident:
        assert [fault.rule for fault in incident.conclusions.faults] == faults


def test_a_node_cut_out_of_a_dump(tmp_path):
    pasted = 'Look:\n{code}\n  "nodeID": "w-3",\n"capacity": {"vcore": 4},\n...\n"occupied": \\{"vcore": -5},\n{code}'
    with load(tmp_path, pasted) as incident:
        assert [(f.rule, f.severity, f.subjects) for f in incident.findings] == [
            ("occupied-mismatch", "fault", ["w-3"])
        ]


def test_a_damaged_record_gives_what_it_has(tmp_path):
    line = (
        'INFO core.scheduler x.go:1 ask added successfully to application {"appID": "a", "ask": "k", ... "user": "u"}'
    )
    with load(tmp_path, line) as incident:
        [ask] = [event for event in incident.events() if event.kind == "AskAdded"]
    assert (ask.pod, ask.application, ask.resource, ask.time, ask.partial) == ("k", "a", None, 0, True)


@pytest.mark.parametrize(
    ("name", "release"),
    [("healthy-mixed-1.5.2", "1.5.2"), ("uncounted-foreign-pod-1.3.0", "1.3.0"), ("healthy-mixed-1.4.0", "1.4.0")],
)
def test_the_release_is_inferred_without_a_banner_and_can_be_given(recordings, name, release, tmp_path):
    text = (recordings / name / "scheduler-1.log").read_text().partition("\n")[2]
    with load(tmp_path, text) as inferred, replay.load(tmp_path / "evidence", release="1.6.0") as given:
        assert (inferred.state()["release"], given.state()["release"]) == (release, "1.6.0")


def test_a_rotation_just_after_the_banner_is_one_run(tmp_path):
    (tmp_path / "s.log.1").write_text(each(str, LINES[:2]))
    (tmp_path / "s.log").write_text(each(str, LINES[2:]))
    with replay.load(tmp_path) as incident:
        assert [(run.number, run.release) for run in incident.conclusions.runs] == [(1, "1.5.2")]


def test_the_rest_of_a_wrapped_message_is_no_prose(tmp_path):
    remark = "2026-12-25T16:37:50.000Z INFO core.usage x.go:1 a remark that\n>> runs on\n"
    with load(
        tmp_path, SHAPES["wrapped in a mail"]().replace(">> 2026-12-25T16:38", f">> {remark}>> 2026-12-25T16:38", 1)
    ) as incident:
        assert (incident.conclusions.gaps, incident.files[0].tally.unreadable) == (0, 0)
