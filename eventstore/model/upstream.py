"""Addresses in YuniKorn's repositories and tracker."""

# A log gives only a file's last folder. These are the folders of the files that log, in every known release.
_FOLDERS = {
    "core": "common common/configs common/resources common/security entrypoint events locking metrics plugins rmproxy "
    "scheduler scheduler/objects scheduler/placement scheduler/policies scheduler/ugm trace webservice",
    "k8shim": "admission admission/metadata admission/pki appmgmt appmgmt/general appmgmt/sparkoperator cache "
    "cache/external callback client cmd/admissioncontroller common/utils conf controller/application dispatcher plugin "
    "plugin/predicates plugin/support schedulerplugin shim",
}
_BY_FOLDER = {path.rpartition("/")[2]: (name, path) for name, paths in _FOLDERS.items() for path in paths.split()}
# Where two folders have one name.
_BY_FILE = {
    "common/resource.go": ("k8shim", "common"),
    "common/si_helper.go": ("k8shim", "common"),
    "conf/am_conf.go": ("k8shim", "admission/conf"),
    "shim/main.go": ("k8shim", "cmd/shim"),
    "schedulerplugin/main.go": ("k8shim", "cmd/schedulerplugin"),
    "log/rate_limited_logger.go": ("core", "log"),
}
# A redacted line keeps only its file's name. These files log the steps of a life, and no release has moved them.
_STEP_FILES = {
    ("core", "scheduler"): "context.go partition.go",
    ("core", "scheduler/objects"): "application.go application_state.go node.go preemption.go",
    ("k8shim", "appmgmt/general"): "general.go",
    ("k8shim", "cache"): "application.go application_state.go context.go nodes.go "
    "placeholder_manager.go task.go task_state.go",
}
_TAGS = {("core", "1.9.0"): "v1.9.0-1"}  # what that shim is built against


def locate(folder: str, file: str) -> tuple[str, str] | None:
    """The repository, and the path in it."""
    found = _BY_FILE.get(f"{folder}/{file}") or _BY_FOLDER.get(folder)
    return (found[0], f"pkg/{found[1]}/{file}") if found else None


def locate_without_folder(repository: str, file: str) -> tuple[str, str] | None:
    for (owner, folder), files in _STEP_FILES.items():
        if owner == repository and file in files.split():
            return repository, f"pkg/{folder}/{file}"
    return None


def tag(repository: str, release: str) -> str:
    return _TAGS.get((repository, release), f"v{release}")


def line_address(repository: str, revision: str, path: str, line: int) -> str:
    return f"https://github.com/apache/yunikorn-{repository}/blob/{revision}/{path}#L{line}"


def commit_address(repository: str, commit: str) -> str:
    return f"https://github.com/apache/yunikorn-{repository}/commit/{commit}"


def ticket_address(ticket: str) -> str:
    return f"https://issues.apache.org/jira/browse/{ticket}"
