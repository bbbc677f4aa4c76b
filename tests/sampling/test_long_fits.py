"""What a long fit needs: checkpoints, progress in a log, and compiling ahead."""

import re
import subprocess

import numpy as np
import pytest
from designs import crossed, random_study

import stability as st
from stability.api import progress
from stability.readers.download import cache_folder
from stability.sampling import chains, checkpoints, compile_ahead

STUDY = random_study(crossed(model=2, idea=4, profile=3), ordered=False)


def variances(study=STUDY, seed=1):
    return st.fit(study, budget=20, seed=seed, progress=False).posterior().variances


@pytest.fixture
def stretches(monkeypatch):
    """Counts the stretches that are run, and presses Ctrl-C when there have been `limit`."""
    run, state = chains.run_chain, {"count": 0, "limit": np.inf}

    def counted(*given):
        state["count"] += 1
        if state["count"] > state["limit"]:
            raise KeyboardInterrupt
        return run(*given)

    monkeypatch.setattr(chains, "run_chain", counted)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    return state


def interrupt(stretches):
    stretches.update(count=0, limit=8)
    with pytest.raises(KeyboardInterrupt):
        variances()
    stretches.update(count=0, limit=np.inf)


def test_an_interrupted_fit_resumes_with_the_same_draws(stretches):
    expected, whole = variances(), stretches["count"]
    interrupt(stretches)
    np.testing.assert_array_equal(variances(), expected)
    assert stretches["count"] <= whole - 5  # Tasks under way at the interruption may still count.
    assert not list((cache_folder() / "checkpoints").iterdir())


def test_checkpoints_serve_no_other_fit_and_a_damaged_one_is_made_again(stretches):
    other = random_study(crossed(model=2, idea=4, profile=3), ordered=False, seed=1)
    expected = variances(other), variances(seed=2), variances()
    interrupt(stretches)
    path = next(cache_folder().glob("checkpoints/*/2"))
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    np.testing.assert_equal((variances(other), variances(seed=2), variances()), expected)


def test_a_log_file_shows_the_progress_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY", 0)
    st.fit(STUDY, budget=20)
    line = r"Sampling category: \d+ of about \d+ draws; about \d+ s left"
    assert re.search(line, capsys.readouterr().err)


def test_a_likelihood_that_is_compiled_starts_no_process(monkeypatch):
    compile_ahead._compile("multinomial")
    compile_ahead.finish("multinomial")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("It compiles again."))
    compile_ahead.begin("multinomial")
