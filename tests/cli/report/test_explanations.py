"""What the report says of actions, causes and slow jobs, in a real browser."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from support.evidence import DATA
from support.pages import lanes, overview, row
from support.scenario import Scenario, uid
from ykreplay.cli.report import incident as incident_report
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.store.json_lines import lines_of_events
from ykreplay.replay.diagnosis.findings import Link

FAILED_BINDING, PREEMPTED_AGAIN = DATA / "failed-binding.log.xz", DATA / "preempted-again"
VICTIM, VICTIM_UID = "job-88bbb-5", "b201950d-d79f-4ac2-834c-56f53c952e60"

_WALK = """button => {
    button.click();
    const text = selector => document.querySelector(selector).textContent;
    return [...document.querySelectorAll("#step-list li")].map(() => {
        const step = {text: text("#step-text"), told: text("#step-told"), source: text("#step-source"),
                      line: text("#step-line"), pod: text("[data-machine=shim-task] figcaption span")};
        document.getElementById("step-on").click();
        return step;
    });
}"""


def steps(page, finding):
    return page.locator(f"#step-{finding}").evaluate(_WALK)


def saved(scenario, folder):
    (folder / "events.jsonl").write_text("".join(lines_of_events(scenario.events)))
    return "events.jsonl"


def test_the_top_has_the_needed_action_and_the_stepper_the_pod_of_each_step(report):
    page = report(FAILED_BINDING)
    said = overview(page)
    assert "stays New" in said["What is wrong"]
    assert re.match(r"For warning 3 \(the restart times out .*\): Submit the application again", said["What to do"])
    walked = steps(page, 2) + steps(page, 3)
    assert {step["pod"] for step in walked if step["text"].startswith("binding ")} == {"job-356f8-1"}
    assert [step["pod"] for step in walked if "sets spark-df71b-0 to Failed" in step["text"]] == ["spark-df71b-0"]


def test_pods_that_wait_for_a_faulty_queue_are_tied_to_it(report, tmp_path):
    s = Scenario()
    s.start()
    s.application("eager")
    s.run("new", "eager")
    s.application()
    s.submit("first")
    s.add(e.RunningPodFound, pod=uid("first"), application="app", node="n1", resource={"vcore": 1000})
    s.add(e.AllocationRecovered, pod=uid("first"), application="app", node="n1", placeholder=False)
    s.ask("late")
    s.wait(5)
    s.dump(QueueSettings({"vcore": 1000}))
    said = overview(report(saved(s, tmp_path)))
    assert "root.a is over its maximum" in said["What is wrong"]
    assert said["Who is hit"].endswith("Waiting behind it: ns/late.")


def test_a_queue_that_no_dump_shows_is_said_to_be_unchecked(report, tmp_path):
    s = Scenario()
    s.application()
    s.run("stays")
    s.application("brief", "root.dynamic")
    s.run("goes", "brief")
    s.task("goes", "Bound", "Completed", "brief")
    s.release("goes", "brief")
    s.move("brief", "Running", "Completing")
    s.move("brief", "Completing", "Completed")
    s.add(e.QueueRemoved, queue="root.dynamic")
    s.wait(20)
    s.dump()
    sure = overview(report(saved(s, tmp_path)))["How sure"]
    assert "no dump shows those of root.dynamic at" in sure and "Every check" not in sure


@pytest.fixture
def with_remark(tmp_path, monkeypatch):
    """The run in which a victim is preempted again, whose chain is made to cite a line that is no event."""
    lines = gzip.decompress((PREEMPTED_AGAIN / "scheduler-1.log.gz").read_bytes()).decode().splitlines()
    fields = json.dumps({"allocationKey": VICTIM_UID, "owner": "acme-payroll"})
    time = lines[315].partition("\t")[0]
    lines.insert(316, f"{time}\tINFO\tcore.scheduler.queue\tobjects/queue.go:1\tvictim is set aside\t{fields}")
    (tmp_path / "scheduler.log").write_text("\n".join(lines) + "\n")
    make_page = incident_report.incident_page

    def citing_it(incident, *arguments, **options):
        finding = incident.findings[0]
        before = [event for event in incident.events() if event.origin == "log" and event.line < 317][-1]
        source = incident.ordered.source_at(before.seq, 317)
        finding.chain.insert(1, Link(before.seq, before.time, "it is set aside", source=source, line=317))
        finding.lead += 1
        return make_page(incident, *arguments, **options)

    monkeypatch.setattr(incident_report, "incident_page", citing_it)
    return "scheduler.log", PREEMPTED_AGAIN / "dump-1.json.gz"


def test_a_cause_is_shown_with_its_twin_its_lines_and_the_steps_of_its_culprit(report, with_remark):
    page = report(*with_remark)
    said = overview(page)
    assert said["Why"].startswith(f"What sets it apart (inferred): {VICTIM} is preempted again")
    assert "inferred, not proven" in said["How sure"]
    page.click(".twin summary")
    assert f"they part here {VICTIM} is preempted again" in page.inner_text(".twin .parts")
    link = page.locator(".chain li", has=page.get_by_text("scheduler.log:317", exact=True))
    assert "victim is set aside" in link.locator("samp").inner_text()
    walked = steps(page, 1)
    [remark] = [step for step in walked if step["source"] == "scheduler.log:317"]
    assert "victim is set aside" in remark["line"] and remark["pod"] == VICTIM
    own = [step["text"] for step in walked if step["pod"] == VICTIM]
    assert own[0].startswith("the shim takes on") and "is released" in " ".join(own)


def test_no_name_passes_through_a_cause_a_twin_or_a_path(report, with_remark):
    page = report(*with_remark, "--redact")
    assert page.locator(".twin").count() and page.locator(".job").count()
    assert "log-1:317" in page.inner_text(".chain")
    assert re.findall(r"acme|payroll|(?:job|spark|ip)-[0-9a-f]{5}|root\.(?:dev|prod|lab)", page.content()) == []


def test_a_slow_job_is_drawn_as_why_tells_it(report, cli, recordings):
    evidence = recordings / "healthy-full-queue-1.8.0"
    page = report(evidence, viewport={"width": 360, "height": 740})
    job = page.locator(".job").first
    name = job.locator("summary b").inner_text()
    parts = json.loads(cli("why", name, evidence, "--json").out)["critical_path"]
    longest = max(parts, key=lambda part: part["seconds"])
    part = job.locator(".part", has_text="behind the maximum of root.a")
    bar, span = (part.locator(kind).bounding_box() for kind in (".bar.for-queue", ".span"))
    share = longest["seconds"] / sum(each["seconds"] for each in parts)
    assert bar["width"] / span["width"] == pytest.approx(share, abs=0.01)
    assert "held by sim-0 50%, sim-1 50%" in job.inner_text() and "--set root.a:max.vcore=4" in job.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    job.get_by_text("Show its pods on the timeline").click()
    expect(page.locator("#filter")).to_have_value(name)
    assert longest["pod"] in lanes(page)
    assert [row(page, longest["pod"]).locator(kind).count() for kind in (".critical", ".for-queue")] == [1, 1]
