"""The registry that ties each kind of event to the function that applies it."""

from collections.abc import Callable
from typing import Any, TypeVar

from eventstore.events import Event
from fsm.books import Books

Handler = TypeVar("Handler", bound=Callable[[Books, Any], None])

HANDLERS: dict[type[Event], Callable[[Books, Any], None]] = {}


def applies(*kinds: type[Event]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register
