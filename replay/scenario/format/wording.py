"""Steps and expectations as sentences."""

from ykreplay.eventstore.model.resources import format_resource
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.spelling import write_duration
from ykreplay.replay.scenario.format.workload import Expected


def step_in_words(step: s.ScenarioStep) -> str:
    when = s.write_trigger(step.when)
    if isinstance(step, s.Wait) and step.pause and step.when == s.START:
        return f"wait {write_duration(step.pause)}"
    if isinstance(step, s.Wait):
        return f"wait until {when.removeprefix('after ')}"
    conditions = []
    if step.when != s.START:
        conditions.append(when if step.when.pods else f"at {when}")
    if step.pause:
        conditions.append(f"{write_duration(step.pause)} later")
    return ", ".join([*conditions, action_in_words(step)])


def action_in_words(step: s.ScenarioStep) -> str:
    match step:
        case s.CreatePod():
            return f"create {step.pod}"
        case s.BindPod():
            return f"bind {step.pod} to {step.node}, as another scheduler would"
        case s.FinishPod():
            return f"end {step.pod} as {step.ending.capitalize()}"
        case s.DeletePod():
            return f"delete {step.pod}" if step.cascade else f"delete {step.pod}, but not the pods that it owns"
        case s.Hold():
            return f"hold back the deletion of {step.pod}"
        case s.LetGo():
            return f"let go of {step.pod}"
        case s.FailCall():
            return f"answer {_calls(step)} with {step.status}"
        case s.DelayCall():
            return f"delay {_calls(step)} by {write_duration(step.by)}"
        case s.AddNode():
            return f"add node {step.node}"
        case s.RemoveNode():
            return f"remove node {step.node}"
        case s.ChangeNode():
            return f"give node {step.node} {_changes(step)}"
        case s.Configure():
            return "change the configuration"
        case s.RestartScheduler(waits=False):
            return "restart the scheduler, and go on while it recovers"
        case s.StartScheduler() | s.StopScheduler() | s.RestartScheduler():
            return f"{step.__struct_config__.tag} the scheduler"
    return "go on"


def _calls(step: s.FailCall | s.DelayCall) -> str:
    return f"the next {'call' if step.times == 1 else f'{step.times} calls'} to {step.call} {step.pod}"


def _changes(step: s.ChangeNode) -> str:
    labels = ", ".join(f"{key}={value}" for key, value in (step.labels or {}).items())
    changes = (
        (step.capacity, format_resource(step.capacity)),
        (step.labels, f"the labels {labels}" if labels else "no labels"),
        (step.taints, f"the taints {', '.join(taint.key for taint in step.taints)}" if step.taints else "no taints"),
        (step.cordoned, "a cordon" if step.cordoned else "no cordon"),
    )
    return " and ".join(text for value, text in changes if value is not None) or "nothing new"


def expected_in_words(expected: Expected | None) -> str:
    if expected is None:
        return "a fault"
    about = f" of {' or '.join(expected.about)}" if expected.about else ""
    function = f" in {expected.function}" if expected.function else ""
    return expected.rule + about + function
