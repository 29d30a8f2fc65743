"""The short name of the Python API."""

from ykreplay.replay import *  # noqa: F403
from ykreplay.replay import __all__ as __all__
