"""Copies of a recording with its clocks moved, or as another cluster would have written it."""

import gzip
import re
import uuid
from datetime import datetime

from ykreplay.eventstore.model.times import SECOND, format_time, parse_time

STAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]{12}Z", re.M)
_NANOSECONDS = re.compile(r"\b1[78]\d{17}\b")
_KUBERNETES_TIME = re.compile(r'(?<=")\d{4}-\d\d-\d\dT[\d:]{8}Z(?=")')
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def texts_of(paths):
    """By file name."""
    return {
        path.name.removesuffix(".gz"): (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        ).decode()
        for path in paths
    }


def written(texts, folder):
    folder.mkdir(parents=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


def only(texts, *starts):
    return {name: text for name, text in texts.items() if name.startswith(starts)}


def stamps(texts):
    return [parse_time(stamp) for text in only(texts, "scheduler").values() for stamp in STAMP.findall(text)]


def moved(texts, seconds, clocks=("log", "core", "kubernetes"), after=0):
    """Those clocks show `seconds` more, from the time `after`."""

    def move(time):
        return time + round(seconds * SECOND) if time >= after else time

    def in_seconds(match):
        time = move(int(datetime.fromisoformat(match[0]).timestamp()) * SECOND)
        return format_time(time)[:19] + "Z"

    def edit(name, text):
        if name.startswith("scheduler"):
            return STAMP.sub(lambda match: format_time(move(parse_time(match[0]))), text) if "log" in clocks else text
        if "core" in clocks:
            text = _NANOSECONDS.sub(lambda match: str(move(int(match[0]))), text)
        return _KUBERNETES_TIME.sub(in_seconds, text) if "kubernetes" in clocks else text

    return {name: edit(name, text) for name, text in texts.items()}


def with_other_uids(texts):
    def other(match):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, match[0]))

    return {name: _UID.sub(other, text) for name, text in texts.items()}
