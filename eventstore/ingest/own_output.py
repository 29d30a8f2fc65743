"""Knowing what ykreplay wrote by how it begins, so that a new name, compression or an archive hides nothing."""

import re
from enum import Enum

BEGINNING_BYTES = 16 * 1024  # of a file, which tell what it is
# How `reproduce` begins each log and each JSON object that it keeps.
REPRODUCED_LOG, REPRODUCED_JSON = "# ykreplay: the log of a reproduced run\n", '{"ykreplay_reproduced":true,'


class Output(Enum):
    """Each value is how a message names it. With no other evidence, the earliest that gives some is read."""

    EXPORT = "an export"
    EVENT_LIST = "a list of events"
    EXCERPT = "an excerpt"
    TICKET = "a ticket"
    REPRODUCED_RUN = "part of a reproduced run"
    SIMULATED_RUN = "a simulated run"
    SCENARIO = "a scenario"
    HANDWRITTEN_SCENARIO = "a handwritten scenario"
    MANIFESTS = "steps to reproduce a finding"
    REPORT = "a report"
    COMPARISON_PAGE = "a page of `compare`"
    WHAT_IF_PAGE = "a page of `what-if`"
    ANSWER = "a saved answer"
    HUNT = "the record of a hunt"
    MAPPING = "a mapping of pseudonyms"
    DATABASE = "a database"
    DRAFT = "an unfinished file"


_PAGE = r'<!doctype html>\n<html lang="en">\n<head>\n(?:<meta .*\n)+<title>YuniKorn '
_TIME = r'"time":(?:null|"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(?:\d{6})?Z")'
_SCENARIO_KEYS = r"(?ms:(?=.*^configuration:)(?=.*^(?:nodes|applications):))"
_PSEUDONYM = r' ".*": "[a-z./-]+\d+"'
_JSON_ANSWERS = (
    r'"findings":\s*\[\s*(?:\]|\{\s*"number":)',
    r'"seq":\s*\d+,\s*"time":[^,]+,\s*"run":',
    r'"(?:pod|application|node|queue)":[^\n]{0,700}?"seq":\d+,"reason":',
    r'"groups":\s*(?:\[\s*\{\s*"reason":|\{\s*"[^"]*":\s*\{\s*"(?:pods|a)":)',
    r'"dumps":\s*\[\s*\{\s*"seq":',
    r'"(?:incidents":\s*\[\s*\{\s*")?incident":\s*"[^"]*",\s*"events":\s*\d',
    r'"change":\s*"[^"]*",\s*"trusted":',
)
# They quote Kubernetes' messages, which would be read again.
_TEXT_ANSWERS = (
    r"(?:No fault found|Nothing could be checked|[\d,]+ (?:fault|warning)s?\b)[^\n]{0,40} in [\d,]+ events?: ",
    r"(?:No pod waits|[\d,]+ pods? waits?) at (?:\d{4}-\d\d-\d\dT|event \d)",
    r"\d+  [\d-]{2}:[\d-]{2}:[\d-]{2}\.[\d-]{3}  .*  \S+:\d+\n",
    r"\w+,pods,mean_wait,median_wait,",
)
# The first that matches counts. Files of every release are about, so a sign is added and never taken away.
_SIGNS = {
    Output.SIMULATED_RUN: r'\{(?=.*"kind": ?"ProcessStarted").*"simulated": ?true',
    # Events that another program wrote are evidence. They differ in their spaces, their order or their times.
    Output.EXPORT: rf'\{{{_TIME},"kind":"[A-Z]',
    Output.EVENT_LIST: rf'\{{"seq":\d+,{_TIME},"kind":"[A-Z]',
    Output.REPRODUCED_RUN: rf'{REPRODUCED_LOG.strip()}|\{{\s*"ykreplay_reproduced":',
    Output.EXCERPT: r"# ykreplay: (?:an excerpt|the least evidence) for ",
    Output.TICKET: r"(?:##|h2\.) What is wrong\n\nBroken rule: ",
    Output.SCENARIO: r"# A ykreplay scenario\.",
    Output.HANDWRITTEN_SCENARIO: rf"(?:#.*\n+|---\n)*(?=\w+:){_SCENARIO_KEYS}",
    Output.MANIFESTS: r"# Steps to reproduce a finding on YuniKorn.*, in a kind cluster of its own\.",
    Output.REPORT: _PAGE + "incident: ",
    Output.COMPARISON_PAGE: _PAGE + "comparison<",
    Output.WHAT_IF_PAGE: _PAGE + "what-if<",
    Output.ANSWER: rf"\{{\s*(?:{'|'.join(_JSON_ANSWERS)})|{'|'.join(_TEXT_ANSWERS)}",
    Output.HUNT: r'\{\s*"(?:ykreplay_hunt":|runs":\s*\d+,\s*"seeds":)',
    Output.MAPPING: rf"\{{(?:\n{_PSEUDONYM},){{20}}|\{{(?:\n{_PSEUDONYM},?)+\n\}}\s*\Z|\{{\}}\Z",
    Output.DATABASE: r"SQLite format 3\x00",
}
_DRAFT_NAME = re.compile(r"\.ykreplay-\w+\.part(?:-\w+)?")


def own_output(beginning: str, name: str = "") -> Output | None:
    """What ykreplay wrote the file as. None for any other file, and for what `collect` gathers."""
    if _DRAFT_NAME.fullmatch(name.rpartition("/")[2]):
        return Output.DRAFT
    text = beginning.lstrip()
    return next((output for output, sign in _SIGNS.items() if re.match(sign, text)), None)
