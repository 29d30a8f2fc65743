"""All that the hunt of one seed has learnt, and the folder that keeps it.

seed-1/hunt.json          the notebook, written whole after every run
seed-1/bugs/crash.died/   scenario.yaml, ticket.md and evidence/
seed-1/leads/             a run for each kind of thing that is odd, but not proven
seed-1/playing/           the runs under way
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ykreplay.eventstore import whole_files
from ykreplay.eventstore.errors import ReplayError, UsageError
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export.excerpt import Excerpt, excerpt_for
from ykreplay.replay.export.ticket import ticket
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format.checksum import is_as_written, with_checksum
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.hunt.bugs import Bug
from ykreplay.replay.scenario.hunt.coverage import Coverage, Steering
from ykreplay.replay.scenario.hunt.refining import digest_of

EVIDENCE, TICKET = "evidence", "ticket.md"

_FILE = "hunt.json"


class SchedulerRecord(Struct):
    checksum: str  # of its program
    release: str | None = None
    runs: int = 0  # generated ones that were played and judged
    unplayed: dict[str, int] = {}  # the other generated runs, by their reason
    coverage: Coverage = field(default_factory=Coverage)


class Notebook(Struct, kw_only=True):
    ykreplay_hunt: int = 1  # the version of this file, and the sign that it is ours
    seed: int
    workload: str | None  # a digest of the user's, if the scenarios are drawn from one
    schedulers: dict[str, SchedulerRecord]
    possible_aims: list[str] = []
    generated: int = 0
    seconds: float = 0
    steering: Steering = field(default_factory=Steering)
    bugs: list[Bug] = []
    leads: dict[str, str] = {}  # what is odd, by the folder of the run


def read_notebooks(output: Path) -> dict[Path, Notebook]:
    """The hunt of each seed in the folder, however it came there."""
    return {file.parent: _read(file) for file in sorted(output.glob(f"seed-*/{_FILE}"))}


def _read(file: Path) -> Notebook:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Notebook)
    except msgspec.DecodeError as error:
        raise UsageError(f"{file} is not the record of a hunt ({error}); give another -o") from None


class SeedFolder:
    def __init__(self, path: Path, notebook: Notebook) -> None:
        self.path, self.notebook, self.playing = path, notebook, path / "playing"

    def save(self) -> None:
        _write(self.path / _FILE, msgspec.json.encode(self.notebook).decode())

    def keep_evidence(self, folder: str, evidence: Path) -> None:
        """Whatever is there is from a hunt that was killed before it could note the folder."""
        target = self.path / folder / EVIDENCE
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(evidence, target)

    def write_scenario(self, folder: str, scenario: Scenario) -> str:
        """Gives the file's name. It replaces the last one, unless someone has edited that."""
        name, number = "scenario.yaml", 1
        while (file := self.path / folder / name).exists() and not is_as_written(file):
            number += 1
            name = f"scenario-{number}.yaml"
        _write(file, with_checksum(format_scenario(scenario)))
        return name

    def hand_over(self, bug: Bug, scenario: Scenario) -> None:
        bug.file = self.write_scenario(bug.folder, scenario)
        bug.digest, bug.steps = digest_of(scenario), len(scenario.steps)

    def write_ticket(self, bug: Bug, incident: Incident, finding: Finding) -> None:
        excerpt = Excerpt(finding, [])  # where no few lines show it, the ticket has the rest
        with suppress(ReplayError):
            excerpt = excerpt_for(incident, finding)
        how = "## To reproduce\n\nPlay the attached scenario: `ykreplay reproduce scenario.yaml --scheduler PROGRAM`\n"
        _write(self.path / bug.folder / TICKET, f"{ticket(incident, excerpt, 'markdown')}\n{how}")


def _write(file: Path, text: str) -> None:
    with whole_files.writing(file) as opened:
        opened.write(text.encode())


@contextmanager
def seed_folder(output: Path, blank: Notebook) -> Iterator[SeedFolder]:
    """Opens the folder of a seed for one hunt at a time, and goes on with the notebook that is there."""
    path = output / f"seed-{blank.seed}"
    _check_builds(output, blank)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {path}: {error.strerror}") from None
    with _locked(path):
        folder = SeedFolder(path, _notebook_in(path, blank))
        folder.save()
        shutil.rmtree(folder.playing, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.playing, ignore_errors=True)


def _check_builds(output: Path, blank: Notebook) -> None:
    """The bugs of an earlier build would be reported as this one's."""
    for path, notebook in read_notebooks(output).items():
        for name, record in notebook.schedulers.items():
            if record.runs and name in blank.schedulers and record.checksum != blank.schedulers[name].checksum:
                raise UsageError(f"the hunt in {path} ran on another build of {name}; give another -o")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another hunt is running in {path}; give this one another --seed") from None
        yield
    finally:
        os.close(descriptor)


def _notebook_in(path: Path, blank: Notebook) -> Notebook:
    if not (path / _FILE).exists():
        if any(not entry.name.startswith(".ykreplay-") for entry in path.iterdir()):
            raise UsageError(f"{path} holds files that are not a hunt's; give another -o")
        return blank
    found = _read(path / _FILE)
    if not any(record.runs for record in found.schedulers.values()):
        return blank
    if found.workload != blank.workload:
        raise UsageError(f"the hunt in {path} was not drawn from this evidence; give the same PATH, or another -o")
    if found.schedulers.keys() != blank.schedulers.keys():
        raise UsageError(
            f"the hunt in {path} ran on other programs ({', '.join(found.schedulers)}); "
            "give the same ones to go on with it, or another -o"
        )
    for name, record in blank.schedulers.items():
        found.schedulers[name].checksum = record.checksum  # of one that never ran, and has been mended
    return found
