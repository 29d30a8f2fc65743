"""Whether findings should fail a pipeline, once those that a project has accepted are set aside."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.diagnosis.findings import Conclusions, Finding
from ykreplay.replay.diagnosis.rules import RULES

_FAILING = {"fault": ("fault",), "warning": ("fault", "warning"), "never": ()}
_TICKET = re.compile(r"(?:yunikorn-)?(\d{1,6})")


class Gate(NamedTuple):
    fails: bool
    conclusions: Conclusions  # without the ignored findings; the others keep their numbers
    ignored: list[Finding]
    unused: list[str]  # what was to be ignored, and did not occur

    def __repr__(self) -> str:
        return f"<Gate: {'fails' if self.fails else 'passes'}; ignored findings: {len(self.ignored)}>"


def gate(conclusions: Conclusions, fail_on: str = "fault", ignore: Iterable[str] = ()) -> Gate:
    if fail_on not in _FAILING:
        raise UsageError(f"{fail_on!r} is not one of {', '.join(_FAILING)}")
    names = accepted(ignore)
    found = {f.number: {f.rule, f"{f.rule}/{f.pattern}", *f.known_issues} for f in conclusions.findings}
    kept = [finding for finding in conclusions.findings if found[finding.number].isdisjoint(names)]
    ignored = [finding for finding in conclusions.findings if not found[finding.number].isdisjoint(names)]
    unused = [name for name in names if not any(name in own for own in found.values())]
    fails = any(finding.severity in _FAILING[fail_on] for finding in kept)
    return Gate(fails, replace(conclusions, findings=kept), ignored, unused)


def accepted(ignore: Iterable[str]) -> list[str]:
    """Each is a rule, `rule/pattern` or a ticket, or several with commas between."""
    rules, names = [rule.name for rule in RULES], []
    listed = ",".join([ignore] if isinstance(ignore, str) else ignore)
    for word in filter(None, map(str.strip, listed.lower().split(","))):
        if not (ticket := _TICKET.fullmatch(word)) and word.partition("/")[0] not in rules:
            raise UsageError(f"{word!r} is no ticket such as YUNIKORN-2562, and none of the rules: {', '.join(rules)}")
        names.append(f"YUNIKORN-{ticket[1]}" if ticket else word)
    return list(dict.fromkeys(names))
