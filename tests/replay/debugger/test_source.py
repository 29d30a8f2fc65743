import re

import pytest

from support.evidence import CRASH_EXAMPLE, evidence_of
from support.go_source import APPLICATION, PARTITION, commit, git, go_file, write_core, write_module
from ykreplay.eventstore.ingest.callers import stacks_in

ABANDONED = "2895-abandoned-pod-1.5.2"
LOG = CRASH_EXAMPLE / "scheduler-2.log"
RECOVERED = "scheduler-2.log:117"


@pytest.fixture
def listed(cli):
    def run(*sources, log=LOG):
        options = [part for source in sources for part in ("--source", source)]
        return cli("code", log, "--at", RECOVERED, "--json", *options).json["code"]["listing"]

    return run


def marked(listing):
    return next(line["text"].strip() for line in listing["lines"] if line["line"] == listing["line"])


def edited_log(folder, old, new):
    assert old in LOG.read_text()
    (folder / LOG.name).write_text(LOG.read_text().replace(old, new))
    return folder / LOG.name


def test_a_checkout_is_read_at_the_banner_s_commit_else_at_the_tag_whatever_is_checked_out(listed, tmp_path):
    core = write_core(tmp_path / "core")
    commit(core, "v1.4.0")
    own = commit(write_core(core, shift=3))
    commit(write_core(core, shift=40))
    found = listed(core)
    assert (found["revision"], found["line"], found["check"], found["notes"]) == ("v1.4.0", 1179, "confirmed", [])
    assert (found["function"], marked(found)[:34]) == ("addAllocation", 'logger.Info("recovered allocation"')
    found = listed(core, log=edited_log(tmp_path, "coreSHA=", f"coreSHA={own[:12]}"))
    assert (found["revision"], found["line"], found["check"]) == (own[:12], 1182, "moved")
    found = listed(core, log=edited_log(tmp_path, "coreSHA=", "coreSHA=0123456789ab"))
    assert (found["revision"], "does not have the build's commit" in found["notes"][0]) == ("v1.4.0", True)


def test_the_module_cache_gives_the_release_s_module_and_a_variable_can_name_it(listed, tmp_path, monkeypatch):
    for version, shift in (("v1.4.0-1", 0), ("v1.5.2-1", 9)):
        write_core(tmp_path / f"mod/github.com/apache/yunikorn-core@{version}", shift)
    monkeypatch.setenv("YKREPLAY_SOURCE", str(tmp_path / "mod"))
    found = listed()
    assert (found["revision"], found["check"], found["notes"]) == ("v1.4.0-1", "confirmed", [])


@pytest.mark.parametrize(
    ("call", "check"),
    [
        ('logger.Info( // HERE\n"recovered allocation")', "confirmed"),
        ('logger.Info("recovered " + // HERE\n"allocation")', "confirmed"),
        ('logger.Info(fmt.Sprintf("recovered %s", what)) // HERE', "confirmed"),
        ('logger.Info("recovered " + what) // HERE', "confirmed"),
        ("logger.Info(message) // HERE", "unchecked"),
        ("logger.Warn(message) // HERE", "differs"),
        ('logger.Info("recovered") // HERE', "differs"),
        ('logger.Info("recovered allocation twice") // HERE', "differs"),
        ('logger.Info(message) // HERE\nlimited.Info("recovered allocation")', "moved"),
    ],
)
def test_the_line_is_checked_against_the_message(listed, tmp_path, call, check):
    found = listed(write_module(tmp_path / "core", "core", {PARTITION: go_file({1179: call})}))
    assert (found["check"], bool(found["lines"])) == (check, check != "differs")
    assert "as they are on disk" in found["notes"][0]


def test_a_line_without_its_folder_is_found_in_the_checkout(listed, tmp_path):
    log = edited_log(tmp_path, "core.scheduler.partition\tscheduler/partition.go", "partition.go")
    assert listed(write_core(tmp_path / "core"), log=log)["path"] == PARTITION


def test_a_folder_that_is_no_checkout_is_refused(cli, tmp_path):
    result = cli("code", LOG, "--source", tmp_path)
    assert (result.status, "has no go.mod" in result.err) == (2, True)


def test_no_path_leaves_the_checkout(cli, tmp_path):
    secret = go_file({1739: "func ReplaceAllocation() { secret() } // HERE"})
    (tmp_path / "outside.go").write_text(secret)
    core = write_core(tmp_path / "core")
    climbing = edited_log(tmp_path, f"{APPLICATION}:1739", "pkg/../../outside.go:1739")
    assert "secret" not in cli("bt", climbing, "--source", core).out
    (core / APPLICATION).unlink()
    (core / APPLICATION).symlink_to(tmp_path / "outside.go")
    shown = cli("bt", LOG, "--source", core).out
    assert ("secret" in shown, "applicationOf" in shown) == (False, True)


def test_a_checkout_s_configuration_runs_nothing(listed, tmp_path):
    core, script = write_core(tmp_path / "core"), tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
    script.chmod(0o755)
    (core / ".gitattributes").write_text("* filter=own diff=own\n")
    commit(core, "v1.4.0")
    blob = git(core, "rev-parse", f"HEAD:{APPLICATION}")
    for key in ("core.fsmonitor", "core.pager", "filter.own.smudge", "diff.own.textconv", "remote.far.uploadpack"):
        git(core, "config", key, script)
    assert listed(core)["revision"] == "v1.4.0"
    # A partial clone, which would fetch the file that it lacks from a folder beside it.
    for key, value in {"remote.far.url": tmp_path, "remote.far.promisor": "true", "protocol.allow": "always"}.items():
        git(core, "config", key, value)
    (core / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert listed(core)["revision"] is None
    assert not (tmp_path / "ran").exists()


def test_walking_the_stack(debug, tmp_path):
    commands = ("break crash", "continue", "code", "up", "code", "up", "down 2", "down", "frame 1", "rev step", "code")
    replies = debug([LOG, "--source", write_core(tmp_path / "core@v1.4.0-1")], *commands)
    assert [reply.get("frame") for reply in replies[2:]] == [0, 1, 1, 2, 0, None, 1, None, None]
    assert marked(replies[2]["code"]["listing"]) == "a.placeholderData[pod.group].replaced += 1"
    assert replies[3]["code"]["listing"]["function"] == "removeAllocation"
    assert (replies[5]["code"]["listing"]["check"], "frames 0 to 5" in replies[7]["error"]) == ("differs", True)


def test_a_frame_is_not_listed_from_another_function(cli, tmp_path):
    top = cli("bt", LOG, "--source", write_core(tmp_path / "core", shift=3), "--json").json["stack"][0]["listing"]
    assert (top["check"], top["lines"]) == ("differs", [])


GOROUTINES = """\
goroutine 1 [running]:
main.main()
	github.com/apache/yunikorn-k8shim/pkg/cmd/shim/main.go:60 +0x1

goroutine 7 [sync.Mutex.Lock, 3 minutes]:
sync.(*Mutex).Lock(...)
	sync/mutex.go:90
github.com/apache/yunikorn-core/pkg/scheduler.(*PartitionContext).removeAllocation(0x1)
	github.com/apache/yunikorn-core@v1.4.0-1/pkg/scheduler/partition.go:1281 +0x2
"""


def test_a_goroutine_dump_opens_at_one_that_waits_for_a_lock(debug, tmp_path):
    again = GOROUTINES[GOROUTINES.index("goroutine 7") :].replace("goroutine 7", "goroutine 9")
    (tmp_path / "stack.txt").write_text(f"{GOROUTINES}\n{again}")
    source = f"source {write_core(tmp_path / 'core')}"
    _, groups, trace, frame, other, wrong = debug(["stack.txt"], source, "info threads", "bt", "frame", "gr 1", "gr 2")
    assert [(group["goroutine"], group["count"]) for group in groups["goroutines"]] == [(7, 2), (1, 1)]
    assert (trace["goroutine"], frame["frame"], frame["code"]["listing"]["line"]) == (7, 1, 1281)
    assert (other["stack"][0]["function"], "no goroutine 2" in wrong["error"]) == ("main.main", True)


def test_an_error_s_stack_ends_where_a_panic_begins():
    lines = ["a/shim.start.(*Context).Handler.func1", "\ta/b.go:1", "panic: no", *GOROUTINES.split("\n")]
    [stack] = stacks_in(lines, after_error=True)
    assert [frame.function for frame in stack.frames] == ["shim.start.(*Context).Handler.func1"]


def test_the_code_between_the_last_step_and_the_twin_s_next(debug, cli, recordings, tmp_path):
    evidence = evidence_of(recordings / ABANDONED)
    stretch = debug(evidence, "twin finding 1")[0]["stretch"]
    assert (stretch["last"]["text"], stretch["missing"]["text"]) == (
        "the binding of batch-1 fails",
        "the task of batch-0 becomes Bound",
    )
    links = [stretch[end]["code"]["url"] for end in ("last", "missing")]
    assert [link.rpartition("/pkg/")[2] for link in links] == ["cache/task.go#L393", "cache/task_state.go#L380"]
    for options in ([], ["--redact"]):
        ticket = tmp_path / f"ticket{len(options)}.md"
        cli("export", *evidence, "--finding", 1, "--format", "markdown", *options, "-o", ticket)
        assert re.findall(r"https://\S+/blob/\S+", ticket.read_text()) == links


def test_a_redacted_ticket_still_leads_to_the_source(cli, debug, tmp_path):
    cli("export", CRASH_EXAMPLE, "--finding", 1, "--format", "markdown", "--redact", "-o", "ticket.md")
    step, trace = debug(["ticket.md", "--source", write_core(tmp_path / "core")], "code", "bt")
    listings = [step["code"]["listing"], trace["stack"][0]["listing"]]
    assert [(found["path"], found["check"]) for found in listings] == [
        (PARTITION, "confirmed"),
        (APPLICATION, "confirmed"),
    ]
