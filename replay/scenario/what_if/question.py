"""A question as the command and the Python API take it, checked before any evidence is read."""

from collections.abc import Sequence
from pathlib import Path

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.ingest.lined_yaml import WRITTEN_BYTES
from ykreplay.eventstore.whole_files import read_text
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.what_if.changes import Variation
from ykreplay.replay.scenario.what_if.comparison import Baseline, Comparison
from ykreplay.replay.scenario.what_if.sweep import Sweep, plan, read_goal, sweep
from ykreplay.replay.scheduling.preflight.validation import refusals


class Question:
    def __init__(
        self,
        settings: str | Sequence[str] = (),
        config: str | Path | None = None,
        add_nodes: int | str | None = None,
        remove_nodes: int | str | None = None,
        remove_node: str | Sequence[str] = (),
        load: float | str | None = None,
        find: str | None = None,
        runs: int | None = None,
    ) -> None:
        configuration = read_configuration(read_text(config, WRITTEN_BYTES), str(config)) if config else None
        base = Variation(configuration=configuration, remove_named=_several(remove_node))
        self.change, self.axis = plan(base, _several(settings), add_nodes, remove_nodes, load)
        self.goal, self.config, self.runs = read_goal(find) if find else None, config, runs
        if self.goal and not self.axis:
            raise UsageError("--find needs values to try, such as --set root.etl:max.vcore=12..48 or --add-nodes 0..8")

    def ask(self, source: Navigator | Scenario) -> Comparison | Sweep:
        baseline = Baseline(source, self.runs)
        given = self.change.configuration
        problems = refusals(given, baseline.scenario.release) if given else []
        if problems:
            raise UsageError(f"{self.config}:{problems[0].line}: YuniKorn would refuse it: {problems[0].text}")
        return sweep(baseline, self.change, self.axis, self.goal) if self.axis else baseline.what_if(self.change)


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
