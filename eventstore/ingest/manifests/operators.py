"""What the Spark and Ray operators have in common: they annotate pods with the task groups that they derive."""

from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import line_of
from ykreplay.eventstore.ingest.manifests.templates import PLACEMENT, Role, joined


def task_group(name: str, members: int, resource: dict[str, str], pod: dict[str, Any]) -> dict[str, Any]:
    """Its placeholders go where `pod` may go."""
    return {"name": name, "minMember": members, "minResource": resource} | {key: pod.get(key) for key in PLACEMENT}


def add_tags(role: Role, kind: str, tags: dict[str, Any], line: int) -> None:
    """Adds `labels` or `annotations` to a template, over those that it has. Empty ones are left out."""
    metadata = role.template.child("metadata")
    added = joined(tags, line=line)
    for key in [key for key, value in tags.items() if not value]:
        del added[key]
    # A YAML alias may share the template with another role, so it is copied.
    changed = joined(metadata.raw, {kind: joined(metadata.child(kind).raw, added, line=line)}, line=line)
    role.template = role.template.wrap(
        joined(role.template.raw, {"metadata": changed}, line=line_of(role.template.raw))
    )
