"""The invariants, one to a file. A rule is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from ykreplay.replay.diagnosis.rule import Rule

_MODULES = [import_module(f"{__name__}.{module.name}").__name__ for module in iter_modules(__path__)]

RULES = sorted((rule for rule in Rule.__subclasses__() if rule.__module__ in _MODULES), key=lambda rule: rule.name)
