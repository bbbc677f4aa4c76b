import pandas as pd
import pytest
from collect.loopback import error

import stability as st
from stability.api.judge import judge_replies
from stability.readers.readings import with_readings

TEXTS = ["3", "The top one.", "The top one.", "Who can tell.", "I cannot answer.", ""]


@pytest.fixture
def study():
    """The scale was shown reversed, so the marker 1 is the option 3."""
    frame = pd.DataFrame({"model": "secret-model", "idea": "Rain is nice", "raw_text": TEXTS})
    return st.read(frame.assign(shown="3|2|1"), markers=[1, 2, 3])


@pytest.fixture
def judge_file(server, tmp_path):
    def write(top=""):
        text = f'{top}\n[judge]\nurl = "{server.url}"\nmodel = "toy"\nretries = 0\n'
        (tmp_path / "judge.toml").write_text(text)
        return tmp_path / "judge.toml"

    server.script = lambda request: "1" if "top one" in request.prompt else "Who knows"
    return write


def test_a_judge_reads_each_leftover_once_and_is_marked(study, server, judge_file):
    for _ in range(2):
        judged = judge_replies(study, judge_file(), progress=False)
        answers = judged.answers.astype("str").fillna("")
        assert answers["answer"].tolist() == ["1", "3", "3", "", "", ""]
        assert answers["read_by"].tolist() == ["", "judge", "judge", "", "", ""]
        assert len(server.requests) == 2
    assert (
        "(toy-v1) read 3 unparsed replies, and found an answer in 2" in judged.provenance.notes[-1]
    )
    assert all("Rain is nice" in r.prompt and "secret" not in r.prompt for r in server.requests)


def test_the_users_reading_is_not_judged(study, server, judge_file):
    mine = pd.DataFrame({"raw_text": ["The top one."], "reading": ["unparsed"]})
    judged = judge_replies(with_readings(study, mine), judge_file(), progress=False)
    assert (judged.answers["answer"].count(), len(server.requests)) == (1, 1)


def test_a_failed_call_stops_the_analysis_and_is_asked_again(study, server, judge_file):
    path, script = judge_file(), server.script
    server.script = lambda request: error(500) if "top one" in request.prompt else script(request)
    with pytest.raises(st.InputError, match="has not read 1 of 2"):
        judge_replies(study, path, progress=False)
    server.script, asked = script, len(server.requests)
    assert judge_replies(study, path, progress=False).answers["answer"].count() == 3
    assert len(server.requests) == asked + 1


def test_nothing_is_sent_past_the_limit_or_without_the_options_as_shown(study, server, judge_file):
    with pytest.raises(st.InputError, match="max_calls = 2"):
        judge_replies(study, judge_file("max_calls = 1"), progress=False)
    given = st.read(
        pd.DataFrame({"idea": "a", "answer": [1, 2, None], "raw_text": "Hm."}), options=[1, 2]
    )
    with pytest.raises(st.InputError, match="options as they were shown"):
        judge_replies(given, judge_file(), progress=False)
    assert not server.requests
