"""What came of running a scenario on one scheduler, or on several."""

import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ykreplay.cli.render import terminal
from ykreplay.cli.render.findings import finding_lines, headline
from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.replay.scenario.format.wording import expected_in_words
from ykreplay.replay.scenario.format.workload import Expected
from ykreplay.replay.scenario.sandbox.verdict import Outcome

# By program. Text says why the scenario could not be played.
Results = Mapping[str, Outcome | str]


def progress() -> Callable[[str], None]:
    start = time.monotonic()
    return lambda text: terminal.notice(f"{time.monotonic() - start:4.0f} s  {text}")


def document(results: Results) -> dict[str, Any]:
    """The first run that reproduced the fault speaks for all."""
    played = [result for result in results.values() if isinstance(result, Outcome)]
    every = [
        result.to_json() if isinstance(result, Outcome) else {"scheduler": program, "reproduced": None, "error": result}
        for program, result in results.items()
    ]
    return max(played, key=lambda outcome: outcome.reproduced).to_json() | ({"runs": every} if len(every) > 1 else {})


def report(results: Results, expected: Expected | None) -> Iterator[Line]:
    if len(results) == 1:
        yield from (line for one in results.values() if isinstance(one, Outcome) for line in _whole(one, expected))
        return
    yield f"Looked for {expected_in_words(expected)}."
    heading = ["scheduler", "release", "result", "other findings", "afterwards"]
    yield from table([heading, *(_row(program, result) for program, result in results.items())])
    for program, result in results.items():
        yield from (f"{program}: {note}" for note in ([result] if isinstance(result, str) else result.notes))


def _row(program: str, result: Outcome | str) -> list[Any]:
    if isinstance(result, str):
        return [program, None, "not played", None, None]
    others = ", ".join(dict.fromkeys(found.rule for found in result.findings if found.number not in result.matching))
    verdict = "reproduced" if result.reproduced else "not reproduced"
    return [program, result.release, verdict, others or None, _afterwards(result) if result.cure else None]


def _afterwards(outcome: Outcome) -> str:
    if outcome.remains:
        return "the fault is still there"
    if outcome.afterwards:
        return f"the fault is gone, with {count(len(outcome.afterwards), 'other finding')}"
    return "the fault is gone"


def _whole(outcome: Outcome, expected: Expected | None) -> Iterator[Line]:
    where = f" on {outcome.release or outcome.scheduler}"
    if outcome.attempts > 1:
        where += f", in {outcome.attempts} attempts"
    if outcome.reproduced:
        yield [("Reproduced", "bold red"), f"{where}: {expected_in_words(expected)}"]
    elif expected:
        yield [("Not reproduced", "bold green"), f"{where}: no {expected_in_words(expected)}"]
    else:
        yield [("No fault found", "bold green"), where]
    yield from (f"Note: {note}." for note in outcome.notes)
    for finding in outcome.findings:
        yield ""
        if finding.number in outcome.matching:
            yield from finding_lines(finding)
        else:
            yield headline(finding)
    if outcome.cure:
        yield ""
        yield f"Then: {'; '.join(outcome.cure)}."
        yield [(f"Afterwards {_afterwards(outcome)}.", "bold red" if outcome.remains else "bold green")]
        yield from map(headline, outcome.afterwards)
    if outcome.evidence:
        yield ""
        yield [(f"$ ykreplay diagnose {shlex.quote(str(outcome.evidence))}", "dim")]
    elif outcome.findings:
        yield from ["", "The evidence was not kept; -o DIR keeps it."]
