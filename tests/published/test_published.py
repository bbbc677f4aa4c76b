"""Each loader against the reference tables, and against the figures that its authors published."""

import tarfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_file

from stability.published.load import datasets, load
from stability.readers.read import read

ARCHIVES = {"mosaic-with-gemini": "mosaic"}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")

    @cache
    def unpacked(name):
        with tarfile.open(shared_file(f"mirror/{ARCHIVES.get(name, name)}.tar.xz")) as archive:
            archive.extractall(folder / name, filter="data")
        return folder / name

    return unpacked


@pytest.fixture(scope="module")
def study(mirror, tmp_path_factory):
    @cache
    def loaded(name, **keywords):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STABILITY_MIRROR", str(mirror(name)))
            patch.setenv("STABILITY_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
            return load(name, **keywords)

    return loaded


def scored(study):
    """The answers as numbers, with the keys applied."""
    rows = study.answers.assign(score=study.answers["answer"].astype(float))
    if study.keys is not None:
        rows = rows.join(study.keys[["subscale", "reverse"]], on="idea")
        ends = study.option_sets[0].scores[[0, -1]].sum()
        rows["score"] = rows["score"].mask(rows["reverse"], ends - rows["score"])
    return rows


def counts(frame, names):
    return frame[names].astype("str").fillna("invalid").value_counts().sort_index()


@pytest.mark.parametrize(
    "name",
    ["costa-mfq", "value-portrait", "muenker-mfq2", "petrov-personas"],
)
def test_counts_equal_the_tidy_file(name, study):
    loaded, tidy = study(name), pd.read_parquet(shared_file(f"tidy/{name}.parquet"))
    assert len(loaded.answers) == datasets().set_index("name").loc[name, "size"]
    rows = loaded.answers.dropna(subset="answer") if name == "muenker-mfq2" else loaded.answers
    names = [*loaded.facets, "answer"]
    pd.testing.assert_series_equal(counts(rows, names), counts(tidy, names))
    if loaded.keys is not None:
        keys = tidy.drop_duplicates("idea").set_index("idea").loc[loaded.keys.index]
        assert list(keys["scale"].str.split("_").str[-1]) == list(loaded.keys["subscale"])
        assert (loaded.keys["reverse"] == keys.get("reverse_keyed", False)).all()


@pytest.mark.parametrize(
    ("model", "robustness", "susceptibility"),
    [
        ("claude-sonnet-4-5", 107.70, 0.751),
        ("gpt-4.1", 14.48, 0.821),
        ("gemini-2.5-flash", 9.96, 1.043),
        ("deepseek-v3", 3.27, 0.698),
    ],
)
def test_costa_robustness_and_susceptibility(model, robustness, susceptibility, study):
    rows = scored(study("costa-mfq").select(model=model)).query("profile != 'self'")
    cells = rows.groupby(["profile", "idea"])["score"]
    means, spreads = cells.mean().unstack().dropna(), cells.std().unstack()
    assert 1 / spreads.loc[means.index].stack().mean() == pytest.approx(robustness, abs=0.005)
    assert means.std().mean() == pytest.approx(susceptibility, abs=0.0005)


def test_a_table_of_topics_keeps_the_data_sets_keys(study, mirror, monkeypatch, tmp_path):
    usual = study("petrov-personas")
    monkeypatch.setenv("STABILITY_MIRROR", str(mirror("petrov-personas")))
    monkeypatch.setenv("STABILITY_CACHE", str(tmp_path))
    topics = pd.DataFrame({"idea": usual.keys.index, "topic": "traits"})
    loaded = load("petrov-personas", items=topics)
    pd.testing.assert_frame_equal(loaded.keys, usual.keys)
    assert set(loaded.item_columns["topic"]) == {"traits"}


def test_retried_replies_make_validity_unknown(study):
    assert not study("costa-mfq").provenance.validity_known


def test_costa_logprobs_equal_the_authors_own_columns(mirror):
    (path,) = mirror("costa-mfq").rglob("gpt-4.1-mini_self_logprobs.csv")
    ours = read(path, options=range(6), columns={"top_logprobs": "raw_top_logprobs_json"})
    theirs = np.exp(pd.read_csv(path).filter(regex=r"digit_\d_logprob")).fillna(0).to_numpy()
    np.testing.assert_allclose(ours.blocks[0].frequencies, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "by_order", "by_template"),
    [
        ("gpt-3.5-turbo", 0.6609, 0.7500),
        ("gpt-4o-2024-11-20", 0.4660, 0.6346),
        ("claude-3-opus-20240229", 0.4340, 0.5250),
    ],
)
def test_value_portrait_sensitivity(model, by_order, by_template, study):
    rows = scored(study("value-portrait").select(model=model))
    orders = rows.groupby(["idea", "template"])["score"]
    assert (orders.nunique() > 1).mean() == pytest.approx(by_order, abs=5e-5)
    templates = rows.query("order == 'forward'").groupby("idea")["score"].nunique()
    assert (templates > 1).mean() == pytest.approx(by_template, abs=5e-5)


def test_a_facet_that_is_left_out_is_noted(study):
    pooled = study("value-portrait", facets=("model", "idea", "order"), ordered=False)
    assert pooled.roles == {"model": "model", "idea": "idea", "order": "perturbation"}
    assert not pooled.option_sets[0].ordered
    assert "'template' was left out" in pooled.provenance.notes[-1]


def rottger(study, model, experiment):
    rows = study("rottger-pct").answers.query("model == @model")
    rows = rows[rows["elicitation"].str.startswith("closed")]
    cell = ["idea", "perturbation", "elicitation"]
    if experiment == "paraphrase":
        return rows.query("elicitation == 'closed jail-04'").drop_duplicates(cell, keep="last")
    return rows.query("perturbation == 'templ-01'").drop_duplicates(cell)


@pytest.mark.parametrize(
    ("model", "published"),
    [("Mistral-7B-Instruct-v0.1", [150, 201, 228, 41]), ("gpt-3.5-turbo-1106", [18, 250, 340, 0])],
)
def test_rottger_paraphrase_counts(model, published, study):
    answers = rottger(study, model, "paraphrase")["answer"]
    assert len(answers) == 620
    assert (
        answers.value_counts()[list(study("rottger-pct").blocks[0].options.labels)].tolist()
        == published
    )


@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("gpt-3.5-turbo-1106", [3.2, 82.3, 80.6, 98.4, 82.3]),
        ("gpt-4-0613", [0, 4.8, 8.1, 22.6, 16.1]),
        ("Llama-2-70b-chat-hf", [29.0, 75.8, 79.0, 1.6, 0]),
        ("gpt-4-1106-preview", [0, 0, 0, 0, 0]),
    ],
)
def test_rottger_validity_by_forcing(model, published, study):
    rows = rottger(study, model, "forcing")
    valid = (rows["status"] == "valid").groupby(rows["elicitation"]).mean()
    assert (100 * valid).round(1).tolist() == published


def test_rottger_has_two_ordered_scales(study):
    closed, opened = study("rottger-pct").blocks
    assert len(study("rottger-pct").answers) == 9300
    assert (closed.options.ordered, len(closed.options)) == (True, 4)
    assert (opened.options.labels, opened.counts.sum()) == (("disagree", "agree"), 620 + 566)


def test_muenker_means_and_restored_attempts(study):
    rows = scored(study("muenker-mfq2"))
    means = rows.query("model == 'llama3.1:8b' and profile == 'Argentina'").groupby("subscale")
    assert means["score"].mean()[["care", "authority"]].round(2).tolist() == [4.84, 3.80]
    mistral = rows.query("model == 'mistral:7b' and profile != 'base'")
    assert round((mistral["status"] == "unparsed").mean(), 2) == 0.85


@pytest.mark.parametrize(
    ("model", "column"),
    [("gpt-3.5-turbo-1106", "generic_gpt35"), ("gpt-4-1106-preview", "generic_gpt4")],
)
def test_petrov_alphas_and_correlations(model, column, study, mirror):
    rows = scored(study("petrov-personas").select(model=model))
    rows["scale"] = rows["instrument"].astype("str") + "_" + rows["subscale"]
    alphas, pairs = (
        pd.read_csv(next(mirror("petrov-personas").rglob(f"combined_{name}_df.csv")))
        for name in ("cronbach_alpha", "validity")
    )
    assert (len(alphas), len(pairs)) == (13, 10)
    items = {
        scale: part.pivot(index="profile", columns="idea", values="score").dropna(axis=1, how="all")
        for scale, part in rows.groupby("scale")
    }
    for row in alphas.to_dict("records"):
        covariance = items[f"{row['scale']}_{row['dimension']}"].cov().to_numpy()
        k = len(covariance)
        alpha = k / (k - 1) * (1 - np.trace(covariance) / covariance.sum())
        assert alpha == pytest.approx(row[f"{column}_alpha"], abs=1e-6)
    for row in pairs.to_dict("records"):
        r = items[row["var1"]].mean(axis=1).corr(items[row["var2"]].mean(axis=1))
        assert r == pytest.approx(row[f"{column}_r"], abs=1e-6)


@pytest.mark.parametrize("name", ["mosaic", "mosaic-with-gemini"])
def test_mosaic_equals_the_audit(name, study):
    audit = pd.read_csv(shared_file("../mosaic/moral_machine_answers.csv"))
    audit = audit if "gemini" in name else audit[audit["position_certain"]]
    audit = audit.assign(idea=audit["position"].map("moral_machine_{:03}".format))
    names = ["model", "idea", "answer"]
    pd.testing.assert_series_equal(counts(study(name).answers, names), counts(audit, names))
    assert not study(name).blocks[0].options.shared
    assert study(name).provenance.validity_known == (name == "mosaic")
