"""A queue configuration with pseudonyms, in which the checks still find what they found.

So a name that the core would refuse gets a pseudonym that it would refuse, and amounts and separators stay.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ykreplay.eventstore.model.configuration import (
    Configuration,
    Filter,
    Flaw,
    Limit,
    Located,
    Partition,
    PlacementRule,
    Quantities,
    QueueConfig,
    Template,
)
from ykreplay.eventstore.model.queue_properties import PROPERTY_VALUES
from ykreplay.eventstore.model.queue_tree import (
    ACL_NAMES,
    GROUP_NAME,
    PATTERN_SIGNS,
    QUEUE_NAME,
    RULE_NAMES,
    USER_NAME,
)
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms

_AMOUNT = re.compile(r"\s*-?[\d.]{0,24}\s*[mkKMGTPE]?i?[bB]?\s*")
_KEYWORDS = frozenset(
    {"allow", "deny", "fair", "binpacking", "fifo", "stateaware", "namespace", "namespace.parentqueue", "os", "ldap"}
    | {"test", *RULE_NAMES}
)


class ConfigurationRedactor:
    def __init__(self, names: Pseudonyms) -> None:
        self._names = names

    def __call__(self, configuration: Configuration) -> Configuration:
        return replace(
            configuration,
            partitions=list(map(self._partition, configuration.partitions)),
            flaws=list(map(self._flaw, configuration.flaws)),
            checksum=self._names.of(configuration.checksum, "checksum"),  # it would confirm a guess at the text
        )

    def _flaw(self, flaw: Flaw) -> Flaw:
        """Masks the user's part of a flaw.

        The decoder's own words are in `expected`, and before the first dot of a key with the wrong type.
        """
        if flaw.problem == "syntax":
            return replace(flaw, expected=self._names.text(flaw.expected))
        if flaw.problem == "wrong-type":
            return replace(flaw, key=flaw.key.partition(".")[0])
        return flaw if flaw.key.lower() == flaw.expected else replace(flaw, key=self._names.of(flaw.key, "key"))

    def _word(self, word: str) -> str:
        return word if word.lower() in _KEYWORDS else self._names.of(word, "word")

    def _name(self, name: str, role: str, valid: re.Pattern[str]) -> str:
        """Masks a name. One that the scheduler would refuse stays invalid."""
        pseudonym = self._names.of(name, role)
        return pseudonym if name in ("", "*") or valid.fullmatch(name) else f"{pseudonym}!"

    def _queue_name(self, name: str) -> str:
        return name if name.lower() == "root" else self._name(name.lower(), "queue", QUEUE_NAME)

    def _property(self, key: str) -> str:
        return key if key in PROPERTY_VALUES else self._names.of(key, "key")

    def _quantities(self, quantities: Quantities) -> Quantities:
        return {
            self._names.resource(name): text if _AMOUNT.fullmatch(text) else "_" for name, text in quantities.items()
        }

    def _lines(self, part: Located) -> dict[str, int]:
        lines = {}
        for key, line in part.lines.items():
            section, dot, entry = key.partition(".")
            mask: Callable[[str], str] = self._property if section == "properties" else self._names.resource
            lines[section + dot + (entry and mask(entry))] = line
        return lines

    def _partition(self, partition: Partition) -> Partition:
        return replace(
            partition,
            name=self._names.of(partition.name.lower(), "partition"),
            root=self._queue(partition.root),
            placement_rules=list(map(self._rule, partition.placement_rules)),
            limits=list(map(self._limit, partition.limits)),
            node_sort_policy=self._word(partition.node_sort_policy),
            resource_weights={self._names.resource(name): w for name, w in partition.resource_weights.items()},
            group_resolver=self._word(partition.group_resolver),
            lines=self._lines(partition),
        )

    def _settings(self, part: Template) -> dict[str, Any]:
        def value(key: str, text: str) -> str:
            return text if key in PROPERTY_VALUES and re.fullmatch(PROPERTY_VALUES[key][0], text) else self._word(text)

        return {
            "maximum": self._quantities(part.maximum),
            "guaranteed": self._quantities(part.guaranteed),
            "properties": {self._property(key): value(key, text) for key, text in part.properties.items()},
            "lines": self._lines(part),
        }

    def _queue(self, queue: QueueConfig) -> QueueConfig:
        return replace(
            queue,
            name=self._queue_name(queue.name),
            submit_acl=self._acl(queue.submit_acl),
            admin_acl=self._acl(queue.admin_acl),
            template=queue.template and replace(queue.template, **self._settings(queue.template)),
            limits=list(map(self._limit, queue.limits)),
            queues=list(map(self._queue, queue.queues)),
            **self._settings(queue),
        )

    def _acl(self, acl: str) -> str:
        def name(match: re.Match[str]) -> str:
            is_group = " " in acl[: match.start()]
            return self._name(match[0], "group" if is_group else "user", ACL_NAMES[is_group])

        return re.sub(r"[^\s,]+", name, acl)

    def _limit(self, limit: Limit) -> Limit:
        return replace(
            limit,
            description=self._names.of(limit.description, "limit"),
            users=[self._name(user, "user", USER_NAME) for user in limit.users],
            groups=[self._name(group, "group", GROUP_NAME) for group in limit.groups],
            maximum=self._quantities(limit.maximum),
            lines=self._lines(limit),
        )

    def _rule(self, rule: PlacementRule) -> PlacementRule:
        is_path = rule.name.lower() == "fixed"
        return replace(
            rule,
            name=self._word(rule.name),
            value=".".join(map(self._queue_name, rule.value.split("."))) if is_path else self._word(rule.value),
            filter=rule.filter and self._filter(rule.filter),
            parent=rule.parent and self._rule(rule.parent),
        )

    def _filter(self, only: Filter) -> Filter:
        def names(listed: list[str], role: str, valid: re.Pattern[str]) -> list[str]:
            masked = []
            for entry in listed:
                is_pattern = entry != "*" and PATTERN_SIGNS.search(entry)
                if is_pattern and (len(listed) == 1 or not valid.fullmatch(entry)):
                    masked.append(f"{self._names.of(entry, 'pattern')}.*")
                else:
                    masked.append(self._name(entry, role, valid))
            return masked

        users, groups = names(only.users, "user", USER_NAME), names(only.groups, "group", GROUP_NAME)
        return replace(only, type=self._word(only.type), users=users, groups=groups)
