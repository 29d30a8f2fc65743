"""What the recorder's pod needs from YuniKorn's admission controller and from the kubelet. No test runs either."""

import tomllib

from support.evidence import ROOT
from support.kubernetes import MANIFESTS
from ykreplay.eventstore.live.cluster import Installation

[DEPLOYMENT] = [manifest for manifest in MANIFESTS if manifest["kind"] == "Deployment"]
POD = DEPLOYMENT["spec"]["template"]


def test_the_pod_does_not_wait_for_the_scheduler_that_it_watches():
    assert POD["metadata"]["labels"]["app"] == "yunikorn"
    assert "schedulerName" not in POD["spec"]


def test_the_pod_is_not_taken_for_the_scheduler():
    label, _ = Installation().selector.split("=")
    assert label not in POD["metadata"]["labels"]


def test_the_selectors_match_the_recorder_and_none_of_yunikorns_pods():
    [service] = [manifest for manifest in MANIFESTS if manifest["kind"] == "Service"]
    for selector in (DEPLOYMENT["spec"]["selector"]["matchLabels"], service["spec"]["selector"]):
        assert selector == {"app.kubernetes.io/name": "ykreplay"}
        assert selector.items() <= POD["metadata"]["labels"].items()


def test_mounting_the_volume_again_leaves_the_database_private():
    assert POD["spec"]["securityContext"]["fsGroupChangePolicy"] == "OnRootMismatch"


def test_the_pod_runs_as_the_user_and_group_of_the_image():
    context = POD["spec"]["securityContext"]
    assert f"USER {context['runAsUser']}:{context['runAsGroup']}\n" in (ROOT / "deploy" / "Dockerfile").read_text()


def test_the_image_is_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    [container] = POD["spec"]["containers"]
    assert container["image"].endswith(f":{version}")
