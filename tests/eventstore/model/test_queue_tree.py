import pytest

from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.model.queue_tree import configured_amount, effective_queue, settings_of

PARTITION = read_configuration(
    """
partitions:
- limits: [{users: [ann], maxapplications: 4}]
  queues:
  - name: root
    properties: {application.sort.policy: fair, priority.offset: 5, preemption.policy: fence}
    queues:
    - name: Teams
      childtemplate: {maxapplications: 2, resources: {max: {vcore: 500m}}}
      queues:
      - {name: fixed, resources: {max: {vcore: 0, memory: 0}}}
      - {name: inner, parent: true, resources: {max: {vcore: 1, nvidia.com/gpu: 0}}}
""",
    "queues.yaml",
).partition


@pytest.mark.parametrize(
    ("name", "text", "amount"),
    [
        ("vcore", "2", 2000),
        ("vcore", "250m", 250),
        ("cpu", "2", 2),
        ("memory", " 10 Gi", 10 * 2**30),
        ("memory", "3k", 3000),
        *(("memory", text, None) for text in ("1.5Gi", "100m", "3K", "1e3", "-1", "", "2GB", "8Ei")),
    ],
)
def test_quantities_are_the_cores_and_not_kubernetes(name, text, amount):
    assert configured_amount(name, text) == amount


def test_a_template_reaches_created_leaves_at_any_depth_and_no_others():
    assert settings_of(PARTITION, "root.teams.inner.x.y").maximum == {"vcore": 500}
    assert settings_of(PARTITION, "root.teams.new").max_applications == 2
    assert settings_of(PARTITION, "root.teams.new", leaf=False).max_applications == 0
    assert settings_of(PARTITION, "root.teams.fixed").max_applications == 0


def test_zero_is_a_limit_only_beside_another():
    assert settings_of(PARTITION, "root.teams.fixed").maximum == {}
    assert settings_of(PARTITION, "root.teams.inner").maximum == {"vcore": 1000, "nvidia.com/gpu": 0}


def test_properties_go_down_to_configured_queues_but_for_fences_and_offsets():
    assert effective_queue(PARTITION, "root.teams.fixed").properties == {"application.sort.policy": "fair"}
    assert effective_queue(PARTITION, "root.new").properties == {}
    assert effective_queue(PARTITION, "root.new", "1.4.0").properties == {"application.sort.policy": "fair"}


def test_the_partitions_limits_are_roots():
    assert [limit.users for limit in settings_of(PARTITION, "root").limits] == [["ann"]]
