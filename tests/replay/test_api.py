import subprocess
import sys

import pytest

from ykreplay import replay
from ykreplay.eventstore.errors import UsageError

PROGRAM = """
import importlib, pkgutil
from ykreplay import replay
for module in pkgutil.iter_modules(replay.__path__):
    importlib.import_module(f"ykreplay.replay.{module.name}")
print([name for name in replay.__all__ if not callable(getattr(replay, name))])
"""


def test_no_folder_hides_a_function_of_the_api():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "['events']\n"


def test_loading_nothing_says_what_is_missing():
    with pytest.raises(UsageError, match="at least one file or folder"):
        replay.load()
