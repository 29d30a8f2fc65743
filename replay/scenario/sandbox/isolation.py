"""Runs a function in a process of its own, inside namespaces that nothing outlives.

The process is the first of a PID namespace, so the kernel ends all the others with it. Its files are in a memory
file system that only it has mounted. It ends when its standard input closes, which no kill of ours can prevent.
"""

import fcntl
import os
import pickle
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from ykreplay.eventstore.errors import ReplayError
from ykreplay.replay.scenario.sandbox.programs import SandboxError

Result = TypeVar("Result")
Progress = Callable[[str], None]

_PRIVATE_FOLDER = "/dev/shm"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "PYTHONHOME")
_REFUSED = (
    "the sandbox cannot have a network of its own here ({}). YuniKorn would listen on port 9080 of every interface, "
    "with no password; --host-network allows that"
)


class Lifeline:
    """Lets another thread end a sandbox, also one that has yet to start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: IO[bytes] | None = None
        self._is_cut = False

    def attach(self, pipe: IO[bytes]) -> None:
        with self._lock:
            self._pipe = pipe
            if self._is_cut:
                pipe.close()

    def cut(self) -> None:
        with self._lock:
            self._is_cut = True
            if self._pipe:
                self._pipe.close()


def run_apart(
    work: Callable[[Path, Progress], Result],
    progress: Progress,
    seconds: float,
    isolated: bool,
    lifeline: Lifeline | None = None,
) -> Result:
    """Runs `work` in a sandbox for at most `seconds`. It is pickled, and gets an empty folder."""
    command = [sys.executable, "-P", "-m", __name__]
    if isolated:
        command = [*_unshare(), *command]
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump((work, seconds, isolated), child.stdin)
            child.stdin.flush()
            if lifeline:
                lifeline.attach(child.stdin)
            while isinstance(message := pickle.load(child.stdout), str):
                progress(message)
        except (EOFError, BrokenPipeError):
            raise SandboxError("the sandbox ended unexpectedly") from None
        finally:
            with suppress(BrokenPipeError):
                child.stdin.close()
            child.wait()
    if isinstance(message, ReplayError):
        raise message
    result: Result = message
    return result


def _unshare() -> list[str]:
    if not (program := shutil.which("unshare") or shutil.which("unshare", path=os.defpath)):
        raise SandboxError(_REFUSED.format("it needs Linux, and unshare from util-linux"))
    as_root = ["--map-root-user"] if os.geteuid() else []
    command = [program, *as_root, "--net", "--mount", "--pid", "--fork", "--kill-child"]
    trial = subprocess.run([*command, sys.executable, "-Sc", ""], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise SandboxError(_REFUSED.format(trial.stderr.strip()))
    return command


def _set_up_namespaces() -> None:
    try:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        mount = shutil.which("mount", path=os.defpath) or "mount"
        subprocess.run([mount, "-n", "-t", "tmpfs", "sandbox", _PRIVATE_FOLDER], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SandboxError(_REFUSED.format(error)) from None
    tempfile.tempdir = _PRIVATE_FOLDER


def _end_with_parent(seconds: float) -> None:
    def time_out(*_: object) -> NoReturn:
        raise SandboxError(f"the run was ended after {seconds:g} s; --timeout allows more")

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGALRM, time_out)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    threading.Thread(target=watch, daemon=True).start()


def _serve(to_parent: IO[bytes]) -> None:
    def send(message: Any) -> None:
        with suppress(BrokenPipeError):
            to_parent.write(pickle.dumps(message))
            to_parent.flush()

    work, seconds, isolated = pickle.load(sys.stdin.buffer)
    _end_with_parent(seconds)
    try:
        if isolated:
            _set_up_namespaces()
        with tempfile.TemporaryDirectory(prefix="ykreplay-") as folder:
            tempfile.tempdir = folder
            result = work(Path(folder), send)
    except ReplayError as error:
        result = error
    except OSError as error:
        result = SandboxError(str(error))
    send(result)


if __name__ == "__main__":
    with suppress(SystemExit):
        _serve(sys.stdout.buffer)
    os._exit(0)  # threads still wait on connections
