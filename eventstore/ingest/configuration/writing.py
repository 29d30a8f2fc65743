"""A Configuration as queues.yaml. Two that say the same give the same document, whatever their lines."""

from typing import Any

from ykreplay.eventstore.model.configuration import (
    Configuration,
    Limit,
    Partition,
    PlacementRule,
    QueueConfig,
    Template,
)

Document = dict[str, Any]


def write_configuration(configuration: Configuration) -> str:
    import yaml

    return yaml.safe_dump(to_document(configuration), sort_keys=False, allow_unicode=True)


def to_document(configuration: Configuration) -> Document:
    return {"partitions": [_partition(partition) for partition in configuration.partitions]}


def _given(**fields: Any) -> Document:
    # Copies, as YAML would write a shared list or map as an alias.
    return {key: value.copy() if isinstance(value, dict | list) else value for key, value in fields.items() if value}


def _partition(partition: Partition) -> Document:
    switches = {"enabled": partition.preemption, "quotapreemptionenabled": partition.quota_preemption}
    return _given(
        name=partition.name,
        placementrules=[_rule(rule) for rule in partition.placement_rules],
        nodesortpolicy=_given(type=partition.node_sort_policy, resourceweights=partition.resource_weights),
        preemption={key: value for key, value in switches.items() if value is not None},
        usergroupresolver=_given(type=partition.group_resolver),
        limits=[_limit(limit) for limit in partition.limits],
        queues=[_queue(partition.root)],
    )


def _settings(settings: Template) -> Document:
    return _given(
        maxapplications=settings.max_applications,
        resources=_given(guaranteed=settings.guaranteed, max=settings.maximum),
        properties=settings.properties,
    )


def _queue(queue: QueueConfig) -> Document:
    return _given(
        name=queue.name,
        parent=queue.parent,
        submitacl=queue.submit_acl,
        adminacl=queue.admin_acl,
        **_settings(queue),
        childtemplate=queue.template and _settings(queue.template),
        limits=[_limit(limit) for limit in queue.limits],
        queues=[_queue(child) for child in queue.queues],
    )


def _limit(limit: Limit) -> Document:
    return _given(
        limit=limit.description,
        users=limit.users,
        groups=limit.groups,
        maxresources=limit.maximum,
        maxapplications=limit.max_applications,
    )


def _rule(rule: PlacementRule) -> Document:
    return _given(
        name=rule.name,
        value=rule.value,
        create=rule.create,
        filter=rule.filter and _given(type=rule.filter.type, users=rule.filter.users, groups=rule.filter.groups),
        parent=rule.parent and _rule(rule.parent),
    )
