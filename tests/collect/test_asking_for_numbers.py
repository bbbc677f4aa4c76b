"""A questionnaire whose answers are any numbers."""

import pytest

import stability as st

ASKING = """
repeats = 2
[models.toy]
url = "{url}"
model = "toy"
[questionnaires.offers]
options = "0..2000"
off_scale = ["Not sure"]
texts = ["What do you offer for the bicycle?", "And for the piano?"]
{rest}
"""


@pytest.fixture
def asking(server, tmp_path):
    def write(rest=""):
        (tmp_path / "study.toml").write_text(ASKING.format(url=server.url, rest=rest), "utf-8")
        return tmp_path / "study.toml"

    return write


def test_every_kind_of_request_gives_numbers(server, asking):
    def reply(request):
        if "gives as its answer" in request.prompt:
            return "40"
        if "numbered item" in request.prompt:
            return "1. $12.50\n2. For the piano: $1,500"
        if "JSON" in request.prompt:
            return '{"answer": 99.5}'
        return "Not sure" if "piano" in request.prompt else "I would offer $1,250."

    server.script = reply
    kinds = "closed = {}\njson = {}\nquestionnaire = {}\nopen.judge = 'toy'"
    study = st.run(asking(f"[elicitations]\n{kinds}"), progress=False).study
    found = study.answers.groupby("elicitation")["answer"].apply(set).to_dict()
    assert found == {
        "closed": {"1250", "Not sure"},
        "json": {"99.5"},
        "questionnaire": {"12.5", "1500"},
        "open": {"40"},
    }
    assert study.option_sets[0].bounds == (0, 2000)
    assert any('a number from 0 to 2000, or "Not sure".' in r.prompt for r in server.requests)


@pytest.mark.parametrize(
    "rest", ["[elicitations.logprobs]", "[perturbations.turned]\norder = 'reversed'"]
)
def test_what_needs_options_is_refused_before_any_call(server, asking, rest):
    with pytest.raises(st.InputError, match="any number"):
        st.run(asking(rest), progress=False)
    assert not server.requests
