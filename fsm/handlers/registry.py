"""The registry that ties each kind of event to the function that applies it."""

from collections.abc import Callable
from typing import Any, TypeVar

from ykreplay.eventstore.model.events import Event
from ykreplay.fsm.ledgers import Ledgers

Handler = TypeVar("Handler", bound=Callable[[Ledgers, Any], None])

HANDLERS: dict[type[Event], Callable[[Ledgers, Any], None]] = {}


def applies(*kinds: type[Event]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register
