"""Docs and transcripts say what the product does. `make docs` rewrites them, for review as a diff.

In a `console` block, a line that starts with `$ ykreplay` is run, and the lines after it are its output.
`(ykreplay) ` lines after a `debug` command are what is typed at its prompt.
"""

import re
import shlex
from glob import glob

import pytest

from support.evidence import EXAMPLE, ROOT
from support.go_source import write_core
from support.reference import GENERATED
from ykreplay.cli.debugger.prompt import PROMPT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("tests/transcripts/*.md"))]


@pytest.fixture
def shell(cli, tmp_path, recordings):
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    (tmp_path / "recordings").symlink_to(recordings)
    write_core(tmp_path / "made-up-core@v1.4.0-1")

    def run_block(block):
        transcript = ""
        for command, output in re.findall(r"^\$ ykreplay (.*)\n((?:(?!\$ ykreplay).*\n)*)", block, re.M):
            arguments = [
                path for word in shlex.split(command) for path in (sorted(glob(word)) if "*" in word else []) or [word]
            ]
            typed = [line.removeprefix(PROMPT) for line in output.splitlines() if line.startswith(PROMPT)]
            result = cli(*arguments, *(part for line in typed for part in ("-c", line)))
            assert result.status in (0, 1), result
            transcript += f"$ ykreplay {command}\n{result.out or result.err.splitlines(keepends=True)[-1]}"
        return transcript

    return run_block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_current(page, shell, request):
    text = page.read_text()
    fresh = re.sub(r"(?<=```console\n).*?(?=^```$)", lambda block: shell(block[0]), text, flags=re.S | re.M)
    fresh = re.sub(
        r"<!-- generated: (\w+) -->.*?<!-- end -->",
        lambda part: f"<!-- generated: {part[1]} -->\n{GENERATED[part[1]]()}\n<!-- end -->",
        fresh,
        flags=re.S,
    )
    if request.config.getoption("--rewrite"):
        page.write_text(fresh)
    assert page.read_text() == fresh
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []


def test_the_python_examples_run(shell, capsys):
    for code, output in re.findall(
        r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.S
    ):
        exec(code, {})
        assert capsys.readouterr().out == output


def test_help_groups_the_commands_by_job(cli):
    sections = dict(re.findall(r"^([\w ]+):\n((?:  .*\n)+)", cli("--help").out, re.M))
    assert list(sections) == ["Options", "Diagnose", "Step", "Plan", "Reproduce", "Keep watch", "Other"]
    assert re.findall(r"^  (\S+)", sections["Other"], re.M) == ["completion"]


def test_version_and_completion(cli):
    assert re.fullmatch(r"ykreplay \d+\.\d+\.\d+\n", cli("--version").out)
    assert "_YKREPLAY_COMPLETE" in cli("completion", "zsh").out
