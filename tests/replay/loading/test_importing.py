import subprocess
import sys

from ykreplay import replay
from ykreplay.replay.loading.importing import Options, import_paths


def test_evidence_read_directly_answers_as_it_does_from_a_database(recordings, tmp_path):
    for folder in sorted(recordings.iterdir()):
        direct = import_paths([folder], None, Options(histories=False))
        with direct, replay.import_files(folder, db=tmp_path / f"{folder.name}.db") as stored:
            assert direct.conclusions == stored.conclusions, folder.name
            assert list(direct.events()) == list(stored.events())
            assert direct.pods() == stored.pods()
            for pod in stored.pods()[:2]:
                assert list(direct.events(about=pod.uid)) == list(stored.events(about=pod.uid)) != []
                assert direct.ordered.log.names_like(pod.uid[:2]) == stored.ordered.log.names_like(pod.uid[:2])


def test_the_fold_can_begin_before_the_slowest_libraries_are_loaded():
    program = "import sys, ykreplay.replay.loading.importing; print(*{'sqlalchemy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
