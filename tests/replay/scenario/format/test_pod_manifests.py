import pytest

from support.simulating import job, scenario
from ykreplay.replay.scenario.format.manifests import pod_object


@pytest.mark.parametrize(
    ("gang", "parameters"),
    [
        ("style: hard, timeout: 20s", "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=20"),
        ("style: soft", "gangSchedulingStyle=Soft"),
    ],
)
def test_a_gang_keeps_its_style_and_timeout(gang, parameters):
    more = f"gang: {{groups: [{{name: g, members: 1, size: {{cpu: 1}}}}], {gang}}}"
    [application] = scenario(job("j", pod="group: g", more=more)).applications
    annotations = pod_object(application.pods[0], application)["metadata"]["annotations"]
    assert annotations["yunikorn.apache.org/schedulingPolicyParameters"] == parameters
