"""The programs that the sandbox's tests need."""

import os
import shutil
import subprocess
import sys

import pytest

_STAND_IN = """\
#!{python}
import os, pathlib
{before}
settings = pathlib.Path("kube-scheduler.yaml")
settings.write_text(
    "---\\n{{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, "
    "profiles: [{{schedulerName: yunikorn}}], leaderElection: {{leaderElect: false}}, "
    "clientConnection: {{kubeconfig: %s}}}}" % os.environ["KUBECONFIG"]
)
os.execv({program!r}, ["kube-scheduler", "--config", str(settings), "--secure-port=0"])
"""


def kubernetes_program(name):
    """CI sets YKREPLAY_TEST_SANDBOX where it could install them, so that nothing is skipped there unnoticed."""
    found = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS")) or shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("YKREPLAY_TEST_SANDBOX") else pytest.skip)(f"no {name}: set KUBEBUILDER_ASSETS")
    return found


def stand_in(folder, before=""):
    """kube-scheduler under YuniKorn's name, after some Python of the test's own."""
    for name in ("etcd", "kube-apiserver"):
        kubernetes_program(name)
    trial = "unshare --map-root-user --net --mount --pid --fork true"
    if subprocess.run(trial, shell=True, capture_output=True).returncode:
        pytest.skip("this machine refuses namespaces")
    program = folder / "scheduler"
    program.write_text(
        _STAND_IN.format(python=sys.executable, before=before, program=kubernetes_program("kube-scheduler"))
    )
    program.chmod(0o755)
    return program
