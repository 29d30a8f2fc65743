"""A question as the command and the Python API take it, checked before any evidence is read."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.ingest.lined_yaml import WRITTEN_BYTES
from ykreplay.eventstore.redaction.configuration import ConfigurationRedactor
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.whole_files import read_text
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.what_if.changes import Variation
from ykreplay.replay.scenario.what_if.comparison import Baseline, Comparison
from ykreplay.replay.scenario.what_if.settings import read_setting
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
        self._base = Variation(configuration=configuration, remove_named=_several(remove_node))
        self._settings = [read_setting(text) for text in _several(settings)]
        self._amounts = (add_nodes, remove_nodes, load)
        self._goal = read_goal(find) if find else None
        self._config, self._runs = config, runs
        _, axes = plan(self._base, self._settings, *self._amounts)
        if self._goal and not axes:
            raise UsageError("--find needs values to try, such as --set root.etl:max.vcore=12..48 or --add-nodes 0..8")

    def ask(self, source: Navigator | Scenario) -> Comparison | Sweep:
        baseline = Baseline(source, self._runs)
        given = self._base.configuration
        problems = refusals(given, baseline.scenario.release) if given else []
        if problems:
            raise UsageError(f"{self._config}:{problems[0].line}: YuniKorn would refuse it: {problems[0].text}")
        change, axes = plan(self._base, self._settings, *self._amounts)
        return sweep(baseline, change, axes, self._goal) if axes else baseline.what_if(change)

    def redacted(self, names: Pseudonyms) -> "Question":
        """The same question, for the incident under those pseudonyms."""
        masked, configuration = copy(self), self._base.configuration
        masked._base = Variation(
            configuration=ConfigurationRedactor(names)(configuration) if configuration else None,
            remove_named=tuple(names.of(node, "node") for node in self._base.remove_named),
        )
        masked._settings = [setting.redacted(names) for setting in self._settings]
        if self._goal:
            masked._goal = self._goal._replace(queue=names.queue(self._goal.queue))
        return masked


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
