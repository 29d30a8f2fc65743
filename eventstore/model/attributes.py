"""Attributes: facts about a pod that no rule needs, and that the answers show as they were read.

A field of the type `Attribute`, in `PodInfo`, in `Claim` or in an event that names a pod, is all that declares one.
The histories, `why`, `stats --by`, the SQL rows and redaction take their list from here.
"""

from inspect import get_annotations

from msgspec import Struct

from ykreplay.eventstore.model.events import KINDS
from ykreplay.eventstore.model.observations import Attribute, Claim, PodInfo


def _declared_in(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name, declared in get_annotations(base).items() if declared is Attribute]


_CLASSES: list[type] = [PodInfo, Claim, *KINDS.values()]
_BY_CLASS = {kind: _declared_in(kind) for kind in _CLASSES}

ATTRIBUTES = tuple(sorted({name for names in _BY_CLASS.values() for name in names}))
EVENTS_WITH_ATTRIBUTES = tuple(kind for kind in KINDS.values() if _BY_CLASS[kind])


def attributes_in(source: Struct) -> dict[str, str]:
    """The attributes to which a `PodInfo`, a `Claim` or an event gives a value."""
    values = {name: getattr(source, name) for name in _BY_CLASS[type(source)]}
    return {name: value for name, value in values.items() if value}
