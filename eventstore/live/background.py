"""A request that may be slow, made so that it holds nothing else up."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

Result = TypeVar("Result")

PATIENCE_SECONDS = 2.0


class NotYet(Exception):
    """The call has not returned; ask again."""


class BackgroundCall(Generic[Result]):
    def __init__(self) -> None:
        self._future: Future[Result] | None = None

    @property
    def busy(self) -> bool:
        return self._future is not None

    def result(self, work: Callable[[], Result]) -> Result:
        """Begins the work and waits a little, unless earlier work is still to be collected. Raises NotYet."""
        if self._future is None:
            self._future = Future()
            # An executor's threads would keep the process from ending.
            threading.Thread(target=_run, args=(work, self._future), daemon=True).start()
            self.wait()
        if not self._future.done():
            raise NotYet
        done, self._future = self._future, None
        return done.result()

    def wait(self) -> None:
        wait([self._future] if self._future else [], PATIENCE_SECONDS)


def _run(work: Callable[[], Result], future: "Future[Result]") -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
