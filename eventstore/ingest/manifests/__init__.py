"""Workloads as people write them, before Kubernetes or an operator has made pods of them."""

from ykreplay.eventstore.ingest.manifests.finding import find_workloads

__all__ = ["find_workloads"]
