import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.replay.scenario.format.reading import is_scenario, parse_scenario, read_scenario
from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, ChangeNode, Trigger
from ykreplay.replay.scenario.format.workload import NodeSpec, PodSpec, Scenario, kubernetes_name
from ykreplay.replay.scenario.format.writing import format_scenario

WRITTEN = """\
release: 1.8.0
nodes:
- {name: n1, capacity: {cpu: 4, memory: 16Gi}, labels: {ssd: no, version: 1.10}}
foreign_pods:
- {name: kube-system/proxy, size: {cpu: 100m}, node: n1}
applications:
- name: job
  queue: root.etl
  gang:
    groups:
    - {name: workers, members: 2, size: {cpu: 1}}
  pods:
  - name: etl/driver
    size: {cpu: 0.5}
    arrives: 1m30s
    ends: 1s after the others end
  - &worker {name: etl/a, size: {cpu: 1}, group: workers, arrives: 2s after etl/driver runs, ends: 9s after it runs}
  - {<<: *worker, name: etl/b}
steps:
- {do: change-node, when: after etl/a and etl/b run, node: n1, cordoned: true}
configuration:
  partitions:
  - name: default
    queues:
    - name: root
      queues:
      - name: etl
        resources: {max: {vcore: 3}}
"""


def test_a_written_file_means_what_it_says():
    scenario = parse_scenario(WRITTEN)
    driver, first, second = scenario.applications[0].pods
    assert scenario.nodes[0].labels == {"ssd": "no", "version": "1.10"}
    assert (driver.size, driver.arrives) == ({"vcore": 500}, Trigger(90 * SECOND))
    assert driver.ends == Trigger(SECOND, "ends", (OTHERS,))
    assert first.ends == second.ends == Trigger(9 * SECOND, "runs", (ITSELF,))
    assert scenario.steps == [ChangeNode(when=Trigger(0, "runs", ("etl/a", "etl/b")), node="n1", cordoned=True)]


def test_what_is_written_is_read_back_and_is_the_same_to_other_tools():
    scenario = parse_scenario(WRITTEN)
    text = format_scenario(scenario)
    assert format_scenario(parse_scenario(text)) == text
    assert parse_scenario(text).applications == scenario.applications
    assert yaml.safe_load(text)["nodes"][0]["labels"] == {"ssd": "no", "version": "1.10"}
    assert "- {name: etl/b, size: {cpu: 1}, group: workers, arrives: 2s after etl/driver runs," in text


@given(st.text(st.characters(codec="utf-8")), st.integers(0, 2**50), st.integers(0, 10**10))
def test_any_text_size_and_time_survive(text, amount, milliseconds):
    size = {"vcore": amount, "memory": amount * 1024}
    pod = PodSpec("a", size, arrives=Trigger(milliseconds * MILLISECOND), node="n")
    scenario = Scenario(assumptions=[text], nodes=[NodeSpec("n", size, {"key": text})], foreign_pods=[pod])
    assert parse_scenario(format_scenario(scenario)) == scenario


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    size: {cpu: 0.5}", "    szie: {cpu: 0.5}", ":14: szie: there is no such key; did you mean size?"),
        ("    size: {cpu: 0.5}\n", "", ":13: pods: `size` is missing"),
        ("cpu: 0.5", "cpu: half", ":14: size: 'half' is not a quantity"),
        ("cpu: 0.5", "cpu: -1", ":14: size: the amount of vcore is negative"),
        ("1m30s", "90", ":15: arrives: '90' is not a duration"),
        ("1m30s", "after it runs", ":15: arrives: `it` means no pod here"),
        ("1m30s", "after etl/a runs", "it can never arrive, as these wait for each other"),
        ("after etl/driver runs", "after etl/drive runs", ":17: arrives: there is no pod named etl/drive; did you"),
        ("name: etl/b}", "name: etl/a}", ":18: name: there is already a pod named etl/a"),
        ("members: 2", "members: two", ":11: members: 'two' is not a whole number"),
        ("members: 2", "members: 999999999", ":11: members: a task group has from 1"),
        ("100m}, node: n1}", "100m}}", ":5: foreign_pods: a foreign pod needs a `node`"),
        ("change-node", "shell", ":20: do: 'shell' is not one of"),
        ("node: n1, cordoned", "node: n2, cordoned", ":20: node: there is no node named n2"),
        ("queue: root.etl", "queue: [root.etl]", ":8: queue: expected a single value, but found a list"),
        ("queue: root.etl", "queue: a\n  queue: b", ":9: queue: it is given twice"),
        ("queue: root.etl", "queue: !!python/object/apply:os.getcwd []", ":8: queue: expected a single value"),
        ("queue: root.etl", "queue: a: b", ":8: not valid YAML: mapping values are not allowed"),
        (WRITTEN, f"```yaml\n{WRITTEN}```\n", ":1: not valid YAML: a Markdown fence"),
        ("name: etl\n", "name:\xa0etl\n", "not valid YAML: a no-break space"),
        ("*worker", "*other", ":18: not valid YAML: an alias"),
        ("vcore: 3", "vcore: three", ":28: "),
        (WRITTEN, "# nothing\n", "this has 0"),
        ("resources:", "resource:", ":28: configuration: unknown key resource; expected resources"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(UsageError) as raised:
        parse_scenario(WRITTEN.replace(old, new), "day.yaml")
    assert str(raised.value).startswith("day.yaml:") and message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same(tmp_path, encoding):
    (path := tmp_path / "day.yaml").write_bytes(WRITTEN.replace("\n", "\r\n").encode(encoding))
    assert is_scenario(path)
    assert read_scenario(path) == parse_scenario(WRITTEN)


def test_a_reused_name_is_the_same_name_in_a_cluster():
    assert kubernetes_name("web/db-0#2") == ("web", "db-0")
    assert kubernetes_name("db-0") == ("default", "db-0")
