"""The registry that ties each kind of event to the function that applies it."""

from collections.abc import Callable
from typing import Any

from ykreplay.eventstore.model.events import Event
from ykreplay.fsm.ledgers import Ledgers

Handler = Callable[[Ledgers, Any], None]

HANDLERS: dict[type[Event], Handler] = {}


def applies(*kinds: type[Event]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register
