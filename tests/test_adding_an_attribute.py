"""The steps of "A pod's field" in docs/contributing.md, taken on a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.evidence import EXAMPLE, ROOT
from ykreplay.eventstore.store.schema import REVISIONS

MIGRATION = """
import sqlalchemy as sa
from alembic import op

from ykreplay.migrations import views
from ykreplay.migrations.versions import {previous} as previous

revision, down_revision = "9000", previous.revision
VIEWS = previous.VIEWS | dict(pods=previous.VIEWS["pods"].with_columns("tier logged_tier"))


def upgrade():
    views.drop(previous.VIEWS)
    op.add_column("pod_rows", sa.Column("tier", sa.Text))
    op.add_column("pod_rows", sa.Column("logged_tier", sa.Text))
    views.create(VIEWS)
"""

QUESTIONS = """
import json, sqlite3
import replay
from click.testing import CliRunner
from ykreplay.cli.commands.overviews import stats
from ykreplay.eventstore.model import events as e
from ykreplay.replay.export.redacting import redacted

incident = replay.import_files("evidence", db="a.db", name="listed")
by_tier = CliRunner().invoke(stats, ["--db", "a.db", "--by", "tier", "--json"]).stdout
logged = replay.append([e.ProcessStarted(1), e.AskAdded(2, pod="p", application="a", logged_tier="tin")], "a.db", "log")
print(json.dumps({
    "why": incident.why("spark/report-0").to_json()["tier"],
    "stats": {name: group["pods"] for name, group in json.loads(by_tier)["groups"].items()},
    "sql": sqlite3.connect("a.db").execute("SELECT name, tier FROM pods WHERE tier IS NOT NULL").fetchall(),
    "python": [[pod.name, pod.attributes] for pod in incident.pods() if pod.attributes],
    "redacted": [pod.attributes for pod in redacted(incident)[0].each_pod() if pod.attributes],
    "logged": logged.pods()[0].attributes,
}))
"""


def insert(path, after, line):
    text, count = re.subn(after, lambda match: f"{match[0]}{line}", path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attribute")
    source = shutil.copytree(ROOT / "installed", folder / "source") / "ykreplay"
    model = source / "eventstore/model"
    insert(model / "observations.py", r"(?s)class PodInfo\(.*?\n(?=\n    def )", "    tier: Attribute = None\n")
    reader = source / "eventstore/ingest/objects/kubernetes.py"
    insert(reader, r'priority=pod.number\("priority"\),', 'tier=pod.text("priorityClassName") or None,')
    insert(model / "events.py", r"from ykreplay.eventstore.model.observations import \(?", "Attribute, ")
    insert(model / "events.py", r"(?s)class AskAdded\(.*?\n(?=\n\nclass )", "    logged_tier: Attribute = None\n")
    [previous] = (source / "migrations/versions").glob(f"r{REVISIONS[-1]}_*.py")
    previous.with_name("r9000_tier.py").write_text(MIGRATION.format(previous=previous.stem))
    insert(source / "eventstore/store/schema.py", f'REVISIONS = .*"{REVISIONS[-1]}"', ', "9000"')

    pod_list = shutil.copytree(EXAMPLE, folder / "evidence") / "pods.json"
    listed = json.loads(pod_list.read_text())
    for pod in listed["items"]:
        if pod["metadata"]["name"] == "report-0":
            pod["spec"]["priorityClassName"] = "gold"
    pod_list.write_text(json.dumps(listed))
    environment = os.environ | {"PYTHONPATH": str(source.parent)}
    printed = subprocess.check_output([sys.executable, "-c", QUESTIONS], cwd=folder, env=environment)
    return json.loads(printed)


def test_an_attribute_from_the_pod_list_reaches_every_answer(answers):
    assert answers["why"] == "gold"
    assert answers["stats"] == {"gold": 1}
    assert answers["sql"] == [["spark/report-0", "gold"]]
    assert answers["python"] == [["spark/report-0", {"tier": "gold"}]]
    assert answers["redacted"] == [{"tier": "tier1"}]


def test_an_event_can_give_an_attribute(answers):
    assert answers["logged"] == {"logged_tier": "tin"}
