"""The wheel, as a user's own project meets it."""

import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from support.evidence import EXAMPLE, ROOT

FOLDERS = ("cli", "eventstore", "fsm", "migrations", "replay")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("wheel")), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder)
    return folder


def in_project_with(folders, site, tmp_path, *arguments):
    for name in folders:
        (tmp_path / name).mkdir(exist_ok=True)
        for file in ("__init__.py", "env.py"):
            (tmp_path / name / file).write_text("raise SystemExit('their code was run')")
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_wheel_takes_one_name_and_the_alias_of_the_api(site):
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"ykreplay", "replay.py"}


def test_it_works_in_a_project_that_has_all_five_names(site, tmp_path):
    assert "1 fault" in in_project_with(FOLDERS, site, tmp_path, "-m", "ykreplay", "import", EXAMPLE)
    program = "from ykreplay import replay; print(replay.__file__, len(replay.open_incident().findings))"
    assert in_project_with(FOLDERS, site, tmp_path, "-c", program) == f"{site}/ykreplay/replay/__init__.py 1\n"


def test_the_short_name_works_beside_a_users_migrations(site, tmp_path):
    program = f"""
import replay
from replay import events
print(type(next(replay.import_files({str(EXAMPLE)!r}).events())) is events.ProcessStarted)
"""
    assert in_project_with(FOLDERS[:-1], site, tmp_path, "-c", program) == "True\n"
