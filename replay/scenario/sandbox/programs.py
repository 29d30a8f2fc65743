"""Finding the programs of a sandbox, and running them so that each can be ended with all that it started."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from ykreplay.eventstore.errors import ReplayError

_CONTROL_PLANE_SOURCES = (
    "install it with `conda install -c conda-forge etcd kubernetes-server`, "
    "or set KUBEBUILDER_ASSETS to the folder that `setup-envtest use -p path` prints"
)
_SCHEDULER_SOURCES = (
    "give the program of a YuniKorn release: /yunikorn-scheduler in the image apache/yunikorn:scheduler-VERSION, "
    "or your own build of https://github.com/apache/yunikorn-k8shim"
)


class SandboxError(ReplayError):
    """The scenario could not be played, so nothing is known of the fault."""


def find_control_plane(name: str) -> str:
    folders = filter(None, (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")))
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return os.path.abspath(found)
    raise SandboxError(f"{name} is in neither KUBEBUILDER_ASSETS nor PATH; {_CONTROL_PLANE_SOURCES}")


def find_scheduler(program: str | Path) -> str:
    if found := shutil.which(os.path.abspath(program)) or shutil.which(program):
        return os.path.abspath(found)
    problem = "is not an executable file" if os.path.exists(program) else "was not found"
    raise SandboxError(f"the scheduler {program} {problem}; {_SCHEDULER_SOURCES}")


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


class Process:
    """It inherits nothing but PATH, so it cannot find the user's cluster."""

    def __init__(self, command: list[str], home: Path, log: Path, heading: str = "", **variables: str) -> None:
        self.name, self.log = Path(command[0]).name, log
        environment = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "TMPDIR": str(home), **variables}
        self._heading = heading
        log.write_text(heading)
        with log.open("ab") as output:
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=home,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                )
            except OSError as error:
                raise SandboxError(f"{command[0]} cannot be run: {error.strerror}") from None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").removeprefix(self._heading).strip().splitlines() or [
            "it wrote nothing"
        ]
        telling = next((line for line in lines if line.startswith("panic:") or "\tFATAL\t" in line), lines[-1])
        return f"{self.name} ended with status {self._process.returncode}: {telling[:500]}"

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
