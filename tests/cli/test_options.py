import shutil

import pytest

from support.evidence import EXAMPLE


@pytest.mark.parametrize("command", [["diagnose"], ["stats"], ["why", "report-0"], ["what-if", "--runs", 1]])
def test_a_stored_incident_s_name_works_as_a_path(cli, command):
    cli("import", EXAMPLE, "--name", "leak")
    cli("import", EXAMPLE / "dump.json", "--name", "later")
    assert cli(*command, "leak", "--json").json == cli(*command, "--incident", "leak", "--json").json


def test_a_path_wins_over_a_stored_name_unless_a_database_is_given(cli, tmp_path):
    cli("import", EXAMPLE / "dump.json", "--name", "both")
    shutil.copytree(EXAMPLE, tmp_path / "both")
    assert cli("state", "both", "--json").json["seq"] > 100
    assert cli("state", "both", "--db", "ykreplay.db", "--json").json["seq"] == 1


def test_a_name_that_is_neither_lists_the_incidents(cli):
    cli("import", EXAMPLE, "--name", "leak")
    result = cli("stats", "laek")
    assert result.status == 2
    assert "laek: no such file or folder" in result.err and "there are: leak" in result.err
