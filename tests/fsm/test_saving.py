import pytest

import replay
from support.database import tamper
from support.evidence import MIXED, RECORDINGS, evidence_of, outline
from ykreplay.fsm import saving
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Pod, State
from ykreplay.replay.history.derived import derive, snapshotting


@pytest.fixture(autouse=True)
def every_state_is_large(monkeypatch):
    monkeypatch.setattr(saving, "LARGE", 1)


def saved_into(chain, patcher, state):
    saved = saving.from_bytes(saving.to_bytes(patcher.save(state)))
    chain[:] = [*chain, saved] if isinstance(saved, saving.Patch) and saved.base else [saved]
    return saved


@pytest.mark.parametrize("name", RECORDINGS)
def test_patches_give_the_very_state_in_the_same_order(recordings, name):
    fold, patcher, chain, longest = Fold(), saving.Patcher(), [], 0
    with replay.load(*evidence_of(recordings / name)) as incident:
        for event in incident.events():
            fold.apply(event)
            if event.seq % (1 + len(incident) // 100) == 0:
                saved_into(chain, patcher, fold.state)
                whole = saving.to_bytes(saving.frozen(fold.state))
                assert saving.to_bytes(saving.frozen(saving.restored(chain))) == whole
                longest = max(longest, len(chain))
    assert longest > 1


def test_a_patch_has_only_what_changed_and_a_pod_that_came_again_stands_last():
    state, patcher, chain = State(seq=1, pods={uid: Pod(uid) for uid in "abcd"}), saving.Patcher(), []
    saved_into(chain, patcher, state)
    state.pods["a"], state.pods["c"].node = state.pods.pop("a"), "n1"
    del state.pods["d"]
    patch = saved_into(chain, patcher, state)
    assert (patch.base, list(patch.changed["pods"]), patch.gone["pods"]) == (1, ["c", "a"], ["a", "d"])
    assert list(saving.restored(chain, lazily=True).pods.items()) == list(state.pods.items())


def test_a_chain_begins_again_before_it_outgrows_the_state():
    state, patcher, chain = State(pods={"a": Pod("a")}), saving.Patcher(), []
    for state.seq in range(1, 20):
        state.pods["a"].priority = state.seq
        saved_into(chain, patcher, state)
        assert len(chain) <= 3 and saving.restored(chain) == state


def test_a_lost_base_costs_only_time(recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 2)
    monkeypatch.setattr(derive, "SNAPSHOT_EVERY", 2)
    db, files = str(tmp_path / "x.db"), evidence_of(recordings / MIXED)
    with replay.import_files(*files, db=db) as incident:
        expected, positions = (incident.state(), outline(incident), incident.pods()), incident.snapshots
    assert len(positions) > 3
    tamper(db, f"DELETE FROM snapshots WHERE seq < {positions[-1].seq}")
    tamper(db, "DELETE FROM timelines")
    with replay.open_incident(db) as incident:
        assert (incident.state(), outline(incident), incident.pods()) == expected
