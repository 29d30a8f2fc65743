"""Made-up Go, in place of YuniKorn's. It has only the names, messages and line numbers that a recording shows."""

import subprocess

RECOVERY = """\
// This is made-up code, and not YuniKorn's.
func (p *PartitionContext) addAllocation(pod *Pod) {
	p.applicationOf(pod).hold(pod)
	logger.Info("recovered allocation", pod.fields()...) // HERE
}"""

SWAP = """\
// This is made-up code, and not YuniKorn's.
func (a *Application) ReplaceAllocation(pod *Pod) {
	a.swap(pod)
	a.placeholderData[pod.group].replaced += 1 // HERE
}"""

RELEASE = """\
// This is made-up code, and not YuniKorn's.
func (p *PartitionContext) removeAllocation(pod *Pod) {
	p.applicationOf(pod).ReplaceAllocation(pod) // HERE
}"""

PARTITION, APPLICATION = "pkg/scheduler/partition.go", "pkg/scheduler/objects/application.go"


def go_file(pieces):
    """Each piece stands so that its line marked HERE has the given number."""
    lines = []
    for number, piece in sorted(pieces.items()):
        marked = next(index for index, line in enumerate(piece.split("\n")) if line.endswith("// HERE"))
        lines += [""] * (number - 1 - marked - len(lines)) + piece.replace(" // HERE", "").split("\n")
    return "\n".join(lines) + "\n"


def write_module(folder, repository, files):
    for path, text in {"go.mod": f"module github.com/apache/yunikorn-{repository}\n", **files}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def write_core(folder, shift=0):
    """For the crash of 1.4.0, with every line `shift` lines further down."""
    partition = go_file({1179 + shift: RECOVERY, 1281 + shift: RELEASE})
    return write_module(folder, "core", {PARTITION: partition, APPLICATION: go_file({1739 + shift: SWAP})})


def git(folder, *arguments):
    settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false", "tag.gpgsign=false"]
    command = ["git", "-C", folder, *(part for setting in settings for part in ("-c", setting)), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, *tags):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Made up")
    for tag in tags:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD")
