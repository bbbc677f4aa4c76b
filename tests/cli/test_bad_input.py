"""Bad input exits with 2 and one message, before any sampling, and harms no file."""

import shutil

import pytest
from report.pages import snapshot

from stability.published.registry import registry

HEADER = "model,idea,answer\n"


@pytest.fixture(scope="module")
def earlier(stability, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    (folder / "a.csv").write_text(HEADER + "a,q1,1\na,q2,2\n")
    assert stability("describe", folder / "a.csv", "--out", folder / "out").exit_code == 0
    return folder / "out"


@pytest.fixture
def refusal(stability, earlier, tmp_path):
    """The message of an analysis that is refused, into a folder with an earlier report."""
    report = shutil.copytree(earlier, tmp_path / "out")

    def refused(*arguments, out=report):
        result = stability("analyze", *arguments, "--out", out)
        assert result.exit_code == 2
        assert "Sampling" not in result.output
        assert result.stderr.count("Error: ") == 1
        assert snapshot(report) == snapshot(earlier)
        return result.stderr

    return refused


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model,idea,colour\na,q1,red\nb,q1,blue\n", "'answer'"),
        (HEADER + "a,q1,1\na,q2,7\n", "'7'"),
        ("", "empty"),
        (HEADER, "no rows"),
        (HEADER + "a,q1,2\na,q2,2\nb,q1,2\nb,q2,2\n", "no variance to decompose"),
    ],
)
def test_a_faulty_file(refusal, tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    assert cause in refusal(tmp_path / "a.csv", "--options", "1,2,3")


def test_a_corrupt_download(refusal, tmp_path, monkeypatch):
    entry = registry()["costa-mfq"]
    for name in entry.files:
        file = tmp_path / "mirror" / entry.repository / entry.commit / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("cut sho")
    monkeypatch.setenv("STABILITY_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("STABILITY_CACHE", str(tmp_path / "cache"))
    assert "discarded" in refusal("costa-mfq")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--where model", "--where NAME=VALUE"),
        ("--where model=z", "has no 'z'"),
        ("--where colour=red", "'colour' is not a facet"),
        ("--role perturbation=", "--role NAME=VALUE"),
        ("--column profile=a --column profile=b", "Choose one"),
        ("--column profile=persona", "no column 'persona'"),
        ("--spec none-such", "two-way"),
        ("--nominal --scale score", "ordered"),
        ("--budget 0", "budget"),
        ("--deterministic", "repeats that disagree"),
        ("--refusal-as-option", "'refusal'"),
        ("--encoding none-such", "none-such"),
        ("--items none-such.csv", "none-such.csv"),
    ],
)
def test_a_faulty_option(refusal, answers, arguments, cause):
    assert cause in refusal(answers, *arguments.split())


@pytest.mark.parametrize("below", ["", "report", "x" * 300])
def test_out_is_no_folder(refusal, answers, below):
    before = answers.read_bytes()
    assert "Give --out a folder" in refusal(answers, out=answers / below)
    assert answers.read_bytes() == before


def test_the_input_and_the_item_file_are_never_overwritten(refusal, answers, tmp_path):
    named_like_ours = shutil.copy(answers, tmp_path / "metrics.csv")
    assert "overwrite 'metrics.csv'" in refusal(named_like_ours, out=tmp_path)
    assert named_like_ours.read_bytes() == answers.read_bytes()
    named_like_ours.unlink()

    items = tmp_path / "scores.csv"
    items.write_text("idea,subscale\n" + "".join(f"q{n},care\n" for n in range(1, 5)))
    assert "overwrite 'scores.csv'" in refusal(answers, "--items", items, out=tmp_path)


def test_an_earlier_report_is_not_read_as_input(refusal, tmp_path):
    assert "Keep reports apart" in refusal(tmp_path)
    assert "Keep reports apart" in refusal(tmp_path / "out" / "metrics.csv")
