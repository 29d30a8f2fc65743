"""The objects inside snapshot events, for docs/events.md, from their declarations and the comments beside them."""

import inspect
import re
import typing

import msgspec

from ykreplay.eventstore.model import events
from ykreplay.eventstore.model.configuration import Located
from ykreplay.eventstore.model.observations import Observation


def held_by(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Observation):
        return [annotation]
    return [held for argument in typing.get_args(annotation) for held in held_by(argument)]


def spelt(annotation):
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    text = re.sub(r"<class '|'>|(?:\w+\.)+", "", text)
    text = re.sub(r"(?<=[\[ ])'|'(?=[,\]])", '"', text)
    text = re.sub(r"Optional\[(.*)\]", r"\1 | None", text)
    return re.sub(r"Literal\[(.*?)\]", r"\1", text).replace(" | None", "?")


def described(kind):
    source = "".join(inspect.getsource(base) for base in kind.__mro__ if base.__module__.startswith("ykreplay"))
    for field in msgspec.structs.fields(kind):
        if field.name in events.Event.__struct_fields__ and issubclass(kind, events.Event):
            continue
        if field.name in Located.__struct_fields__ and issubclass(kind, Located):
            continue
        above, beside = re.search(rf"((?:    # .*\n)*)    {field.name}: [^#\n]*(?:# (.*))?", source).groups()
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        written = spelt(field.type).replace("dict[str, int]", "resource")
        if field.required:
            written += ", required"
        elif default:
            written += f" = {msgspec.json.encode(default).decode()}"
        note = beside or " ".join(above.replace("#", "").split())
        yield f"`{field.name}: {written}`" + (f" ({note})" if note else "")
    if issubclass(kind, Located):
        yield "`line`, `lines`"


def sections():
    """Each kind's name, meaning and fields, in the order in which they are first named."""
    kinds = [events.DumpTaken, events.PodsListed]
    kinds += [kind for kind in events.KINDS.values() if kind not in kinds and any(map(held_by, types_of(kind)))]
    for kind in kinds:
        kinds += dict.fromkeys(held for one in types_of(kind) for held in held_by(one) if held not in kinds)
        yield kind.__name__, inspect.getdoc(kind), list(described(kind))


def types_of(kind):
    return [field.type for field in msgspec.structs.fields(kind)]
