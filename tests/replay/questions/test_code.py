import pytest

from support.evidence import EXAMPLE, PANIC
from ykreplay.eventstore.ingest.callers import caller_in
from ykreplay.eventstore.model.upstream import locate

GITHUB = "https://github.com/apache/yunikorn-"


@pytest.mark.parametrize(
    "line",
    ["T\tINFO\tshim\tcache/task.go:7\tx", r'{"log":"T\tINFO\tshim\tcache\/task.go:7\tx"}', "T INFO cache/task.go:7"],
)
def test_the_caller_survives_a_collector(line):
    assert caller_in(line) == ("cache", "task.go", 7)


def test_folders_of_one_name():
    assert locate("common", "utils.go") == ("core", "pkg/common/utils.go")
    assert locate("common", "resource.go") == ("k8shim", "pkg/common/resource.go")
    assert locate("shim", "main.go") == ("k8shim", "pkg/cmd/shim/main.go")
    assert locate("elsewhere", "main.go") is None


def test_a_link_goes_to_the_commit_or_the_tag_and_doubts_a_patched_build(cli, tmp_path):
    def code(old, new):
        (tmp_path / "a.log").write_text((EXAMPLE / "scheduler.log").read_text().replace(old, new))
        return cli("code", "a.log", "--at", "a.log:1", "--json").json["code"]

    assert code("", "")["url"] == f"{GITHUB}k8shim/blob/v1.5.2/pkg/cmd/shim/main.go#L37"
    assert "/blob/0123456789ab/" in code("shimSHA=", "shimSHA=0123456789ab")["url"]
    assert "may differ" in code("version=1.5.2", "version=1.5.2-ours")["doubt"]


def test_the_stack_of_a_crash(cli, recordings):
    top = cli("bt", recordings / PANIC, "--json").json["stack"][0]
    assert top["function"] == "objects.(*Application).ReplaceAllocation"
    assert top["url"] == f"{GITHUB}core/blob/v1.4.0-1/pkg/scheduler/objects/application.go#L1739"
    assert cli("bt", EXAMPLE).status == 2


def test_a_known_issue_has_its_addresses(cli, recordings):
    issue = cli("diagnose", recordings / PANIC, "--json").json["findings"][0]["upstream"][0]
    assert issue["addresses"] == ["https://issues.apache.org/jira/browse/YUNIKORN-2562"]
    assert issue["commits"] == [f"{GITHUB}core/commit/982bc48f890b"]
