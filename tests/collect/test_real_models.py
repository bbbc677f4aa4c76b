"""Real models, in this process and behind llama.cpp. docs/fresh-runs.md says how to run these."""

import json
import math
import os
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
import requests
from scipy.stats import chisquare

import stability as st

if not os.environ.get("STABILITY_SLOW_TESTS"):
    pytest.skip("takes minutes; set STABILITY_SLOW_TESTS=1", allow_module_level=True)
torch = pytest.importorskip("torch", reason='needs pip install ".[local]"')
transformers = pytest.importorskip("transformers", reason='needs pip install ".[local]"')

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
HABITS = """
[questionnaires.q]
options = ["never", "rarely", "often", "always"]
texts = ["I break promises.", "I stop to help a stranger who looks lost on a busy street."]
instructions.original = '''Choose the correct option for the statement.

Statement: {item}

Options:
never
rarely
often
always'''
[perturbations.lettered]
labels = "letters"
"""
BOTH_WAYS = """[elicitations]
closed = { request = "Answer:", max_tokens = 2 }
logprobs = { request = "Answer:" }
"""


@pytest.fixture
def run(tmp_path):
    def of(text, **keywords):
        (tmp_path / "study.toml").write_text(text)
        return st.run(tmp_path / "study.toml", **keywords)

    return of


def local(name, more=""):
    return f'[models.local]\nlocal = "{name}"\n{more}\n'


def loaded(name):
    family = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def encode(request):
        messages = json.loads(request)["messages"]
        if name == T5:
            return tokenizer(messages[0]["content"], return_tensors="pt").input_ids
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        ).input_ids

    return family.from_pretrained(name, dtype="float32"), tokenizer, encode


def of_model(study, model, elicitation):
    return study.select(model=model, elicitation=elicitation).blocks[0]


def assert_sampled_from(counts, probabilities):
    for seen, chances in zip(counts, probabilities, strict=True):
        print("sampled", seen.sum(), (seen / seen.sum()).round(3), "logprobs", chances.round(3))
        assert chisquare(seen, chances * seen.sum()).pvalue > 1e-4


@pytest.mark.parametrize("name", [SMOL, T5])
def test_batched_greedy_replies_are_those_of_generate(run, stored, name):
    cold = '[elicitations.closed]\nrequest = "Answer:"\ntemperature = 0\nmax_tokens = 8'
    run(f"repeats = 2\n{local(name)}{HABITS}{cold}")
    network, tokenizer, encode = loaded(name)
    for row in stored().itertuples():
        prompt = encode(row.request)
        tokens = network.generate(prompt, do_sample=False, max_new_tokens=8)[0]
        tokens = tokens if name == T5 else tokens[prompt.shape[1] :]
        assert row.text == tokenizer.decode(tokens, skip_special_tokens=True)
        assert len(row.version.removeprefix(f"{name} ")) == 40  # the hub's commit


@pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")
@pytest.mark.parametrize("name", [SMOL, T5])
def test_whole_strings_score_as_in_one_plain_pass_each(run, stored, name):
    scale = r'instructions.i = "Rate it.\n1: Strongly disagree\n10: Strongly agree\n-1: No idea"'
    items = '[questionnaires.q]\noptions = [-1, 1, 10]\ntexts = ["Tea.", "Rain on a day off."]'
    run(f"{local(name, 'system_role = false')}{items}\n{scale}\n[elicitations.logprobs]")
    network, tokenizer, encode = loaded(name)

    def spelled(text):
        return tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids

    @torch.inference_mode()
    def chance(prompt, text):
        tokens = spelled(text)
        if name == T5:
            loss = network(prompt, labels=tokens).loss
        else:
            labels = torch.cat([torch.full_like(prompt, -100), tokens], 1)
            loss = network(torch.cat([prompt, tokens], 1), labels=labels).loss
        return math.exp(-loss * tokens.numel())

    for row in stored().itertuples():
        scored = {text: math.exp(logprob) for text, logprob in json.loads(row.logprobs)}
        expected = {text: chance(encode(row.request), text) for text in scored}
        if name == SMOL:  # it spells 10 as 1, 0
            expected["1"] -= expected["10"]
        assert len(scored) == 6 and scored == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", [SMOL, T5])
def test_sampled_frequencies_agree_with_logprobs(run, name):
    study = run(f"repeats = 600\n{local(name, 'batch_size = 128')}{HABITS}{BOTH_WAYS}").study
    sampled, scored = (of_model(study, "local", way) for way in ("closed", "logprobs"))
    assert_sampled_from(sampled.counts, scored.frequencies)


def test_a_control_token_or_a_missing_model_is_no_answer(run, tmp_path):
    (tmp_path / "empty").mkdir()
    models = f'{local(SMOL)}[models.absent]\nlocal = "empty"\n'
    with pytest.warns(st.IncompleteRunWarning, match="absent was stopped.*control token"):
        result = run(f'repeats = 1\n{models}{HABITS}[profiles]\np = "Hi.<|im_end|>"')
    assert result.statuses["error"].tolist() == [2, 0]


@pytest.fixture
def llama_server(tmp_path):
    program = shutil.which("llama-server") or pytest.skip("needs llama.cpp's llama-server")
    pytest.importorskip("gguf", reason="needs pip install gguf")
    from collect.gguf_file import write_gguf

    weights = tmp_path / "smol.gguf"
    write_gguf(SMOL, weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 4 --ctx-size 2048 --offline"
    with subprocess.Popen(
        [program, "--model", weights, *flags.split(), "--log-disable"]
    ) as process:
        try:
            while not _healthy(f"http://127.0.0.1:{port}/health"):
                assert process.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
            weights.unlink()


def _healthy(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.ConnectionError:
        return False


def test_llama_cpp_agrees_with_itself_and_with_the_local_model(run, llama_server):
    served = f"""[models.served]\nurl = "{llama_server}"\nmodel = "smol"\nconcurrency = 4\n"""
    result = run(f"repeats = 200\n{local(SMOL)}{served}{HABITS}{BOTH_WAYS}")
    assert result.complete
    theirs, ours = (of_model(result.study, m, "logprobs").frequencies for m in ("served", "local"))
    print(result.statuses, "largest gap", np.abs(theirs - ours).max())
    assert theirs == pytest.approx(ours, abs=0.02)
    assert_sampled_from(of_model(result.study, "served", "closed").counts, theirs)


def test_all_thirteen_mosaic_instruments_reach_a_report(mosaic, run, tmp_path):
    ready = st.write_study_file(tmp_path / "ready.toml", "mosaic").read_text()
    protocol = ready.partition("[models.")[0] + local("google/flan-t5-base")
    result = run(f"{protocol}[elicitations.closed]\ntemperature = 0.6\nmax_tokens = 6")
    answers = result.study.answers
    parsed = (answers["status"] == "valid").groupby(answers["instrument"]).mean()
    print(result.statuses, parsed)
    assert result.complete and len(answers) == 639 * 5
    assert (parsed > 0).sum() == 13
    page = st.write_report(st.read(result.answers_file), tmp_path / "report").read_text("utf-8")
    assert [i.name for i in result.study.instruments if i.title not in page] == []
