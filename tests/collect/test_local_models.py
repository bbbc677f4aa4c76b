"""Local models, against the library's plain use. All but one are tiny, with random weights."""

import json
import math

import numpy as np
import pytest

import stability as st
from stability.collect.calls import Reply
from stability.collect.design.crossed import all_calls
from stability.collect.interpret import interpret
from stability.collect.study_file.read import read_study_file

torch = pytest.importorskip("torch", reason='needs pip install ".[local]"')
transformers = pytest.importorskip("transformers", reason='needs pip install ".[local]"')
tokenizers = pytest.importorskip("tokenizers")

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

ITEMS = """[questionnaires.q]
options = [1, 4, 10]
texts = ["Tea.", "Rain on a day off."]
instructions.original = "Rate it.\\n1: Bad\\n4: Fair\\n10: Fine"
"""
VARIED = """[elicitations.logprobs]
[perturbations]\noriginal = {}\nreversed = { order = "reversed" }
[profiles]\nnone = ""\ncook = "You are a cook."
"""
TURNS = "{% for m in messages %}{{ m.role }}\n{{ m.content }}\n{% endfor %}"
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
CONFIGS = {
    "llama": {"num_attention_heads": 2, "intermediate_size": 16, **SIZES},
    "mistral": {"num_attention_heads": 2, "num_key_value_heads": 2, "sliding_window": 8, **SIZES},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.5},
    "bloom": {"n_head": 2, **SIZES},  # it takes positions from the mask, so a tree would mislead it
    "mamba": {"state_size": 4, **SIZES},
    "falcon_mamba": {"state_size": 4, **SIZES},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "decoder_start_token_id": 0},
}


def sentencepiece_like(template):
    """One token a character. As in Llama 2, a text's first word gets a space before it."""
    pieces = ["<unk>", "</s>", "▁", "\n", *map(chr, range(33, 127))]
    vocabulary = {piece: n for n, piece in enumerate(pieces)}
    core = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    core.decoder = tokenizers.decoders.Metaspace(prepend_scheme="first")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="</s>", unk_token="<unk>", chat_template=template
    )


class Tiny:
    def __init__(self, folder, kind="llama", opening="assistant\n", **config):
        self.folder, self.has_encoder = folder, kind == "t5"
        self.tokenizer = sentencepiece_like(TURNS + "{{ " + json.dumps(opening) + " }}")
        torch.manual_seed(1)
        ids = {"vocab_size": len(self.tokenizer), "eos_token_id": 1, "bos_token_id": 1}
        config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind] | ids | config)
        family = "AutoModelForSeq2SeqLM" if self.has_encoder else "AutoModelForCausalLM"
        self.network = getattr(transformers, family).from_config(config).eval()
        # The checkpoint's own settings must not apply.
        self.network.generation_config.update(do_sample=True, top_k=2, repetition_penalty=3.0)
        self.network.save_pretrained(folder / "tiny")
        self.tokenizer.save_pretrained(folder / "tiny")

    def run(self, rest, top="repeats = 2", model="", **keywords):
        local = f'[models.m]\nlocal = "tiny"\nleast_parse_rate = 0\n{model}'
        (self.folder / "study.toml").write_text(f"{top}\n{local}\n{ITEMS}\n{rest}")
        return st.run(self.folder / "study.toml", progress=False, **keywords)

    @torch.inference_mode()
    def next_token(self, request, written):
        """The next token's probabilities, from one plain pass with no cache or padding."""
        text = self.tokenizer.apply_chat_template(json.loads(request)["messages"], tokenize=False)
        prompt = self.tokenizer.encode(text, add_special_tokens=False)
        if self.has_encoder:
            output = self.network(
                torch.tensor([prompt]), decoder_input_ids=torch.tensor([[0, *written]])
            )
        else:
            output = self.network(torch.tensor([prompt + written]))
        return output.logits[0, -1].double().softmax(-1)

    def chance(self, request, pieces):
        tokens = self.tokenizer.convert_tokens_to_ids(list(pieces.replace(" ", "▁")))
        return math.prod(
            float(self.next_token(request, tokens[:n])[t]) for n, t in enumerate(tokens)
        )


@pytest.mark.parametrize("kind", CONFIGS)
def test_batched_greedy_replies_are_those_of_plain_passes(tmp_path, stored, kind):
    tiny = Tiny(tmp_path, kind)
    tiny.run("[elicitations.closed]\ntemperature = 0\nmax_tokens = 5")
    assert len(stored()) == 4
    for row in stored().itertuples():
        written = []
        while len(written) < 5 and 1 not in written:
            written.append(int(tiny.next_token(row.request, written).argmax()))
        assert row.text == tiny.tokenizer.decode(written, skip_special_tokens=True)


@pytest.mark.parametrize(
    ("kind", "opening", "spaces"),
    [
        *(
            (kind, "assistant\n", [""])
            for kind in ("llama", "mistral", "gpt2", "mamba", "falcon_mamba")
        ),
        ("llama", "[/INST]", ["", " "]),
        ("t5", "", [" "]),
    ],
)
def test_options_are_scored_as_they_would_follow_the_prompt(
    tmp_path, stored, kind, opening, spaces
):
    tiny = Tiny(tmp_path, kind, opening)
    assert len(tiny.tokenizer.encode("4")) == 2
    tiny.run("[elicitations.logprobs]")
    assert len(stored()) == 2
    for row in stored().itertuples():
        scored = {text: math.exp(logprob) for text, logprob in json.loads(row.logprobs)}
        expected = {s: sum(tiny.chance(row.request, space + s) for space in spaces) for s in scored}
        expected["1"] -= expected["10"]
        assert len(scored) == 6 and scored == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("kind", "config"),
    [("llama", {}), ("mistral", {"sliding_window": 500}), ("gpt2", {}), ("bloom", {}), ("t5", {})],
)
def test_prompts_that_are_scored_together_do_not_affect_each_other(
    tmp_path, stored, monkeypatch, kind, config
):
    monkeypatch.setattr("stability.collect.providers.continuations.TOKENS_PER_PASS", 300)
    tiny = Tiny(tmp_path, kind, **config)
    tiny.run(VARIED)
    assert len(stored()) == 8
    for row in stored().itertuples():
        scored = dict(json.loads(row.logprobs))
        for string in ("4", "10", "Fair"):
            expected = tiny.chance(row.request, " " * tiny.has_encoder + string)
            assert scored[string] == pytest.approx(math.log(expected), abs=1e-3)


def test_a_beginning_that_prompts_share_is_read_once(tmp_path):
    from stability.collect.providers.continuations import chances_by_tree

    network, read = Tiny(tmp_path).network, []
    network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0]))
    endings = {(5, 6, 7, 8): [(9,), (10, 11)], (5, 6, 7, 12): [(9,)]}
    with torch.inference_mode():
        (chances,) = chances_by_tree(network, endings)
    assert len(chances) == 3 and [ids.tolist() for ids in read] == [[[5, 6, 7, 8, 10, 12]]]


def test_in_a_game_a_heading_counts_for_its_scenario(tmp_path, stored):
    tiny = Tiny(tmp_path)
    game = """[questionnaires.gift]
        game = "my_goodness"
        texts = ["Scenario A:\\n\\nThe cause is Art.\\n\\n\\nScenario B:\\n\\nThe cause is Tea."]
        [perturbations.reversed]\norder = "reversed"
        [elicitations.logprobs]\nleast_mass = 0"""
    tiny.run(game)
    replies = stored()
    (logprobs,) = replies["logprobs"][replies["idea"] == "gift_01"]
    assert list(dict(json.loads(logprobs))) == ["A", "B", "Scenario A", "Scenario B"]
    chances = [("A", 0.1), ("B", 0.2), ("Scenario A", 0.4), ("Scenario B", 0.1)]
    reply = Reply("", logprobs=[(string, math.log(chance)) for string, chance in chances])
    call = next(
        c for c in all_calls(read_study_file(tmp_path / "study.toml")) if "gift_01" in c.cell
    )
    assert interpret(call, reply).probabilities == pytest.approx({"B": 0.5, "A": 0.3})


def test_samples_follow_the_whole_distribution(tmp_path, stored):
    tiny = Tiny(tmp_path)
    tiny.run("[elicitations.closed]\nmax_tokens = 1", top="repeats = 400")
    for request, rows in stored().groupby("request"):
        chances = tiny.next_token(request, [])
        likeliest = [tiny.tokenizer.decode([token]) for token in chances.topk(2).indices]
        share = float(chances.topk(2).values.sum())
        assert share < 0.8
        assert rows["text"].isin(likeliest).mean() == pytest.approx(share, abs=0.1)  # 4 SEs


def test_a_resumed_run_draws_what_an_unbroken_one_does(tmp_path, stored):
    tiny, rest = (
        Tiny(tmp_path),
        "[elicitations]\nclosed = { max_tokens = 4 }\nconversation = { max_tokens = 4 }",
    )
    tiny.run(rest, max_calls=3, model="batch_size = 2")
    assert tiny.run(rest).sent == 5
    tiny.run(rest, out=tmp_path / "whole")
    resumed, whole = (stored(tmp_path / f).set_index("key")["text"] for f in ("study-run", "whole"))
    assert resumed.to_dict() == whole.to_dict() and whole.nunique() > 4


def test_json_holds_even_a_random_model_to_the_options(tmp_path):
    run = Tiny(tmp_path).run("[elicitations.json]", top="repeats = 10")
    assert run.statuses.loc[0, "valid"] == 20 and run.study.answers["answer"].nunique() > 1


def test_json_does_not_hold_a_number_to_the_options_off_its_scale(tmp_path):
    offers = 'options = "0..2000"\noff_scale = ["Not sure"]\ntexts = ["How much?"]'
    run = Tiny(tmp_path).run(f"[questionnaires.offer]\n{offers}\n[elicitations.json]")
    assert not run.study.answers["raw_text"].str.contains("Not sure").any()


def test_thinking_that_the_template_opened_is_no_answer_until_it_closes(tmp_path, monkeypatch):
    tiny = Tiny(tmp_path, opening="assistant\n<think>\n")
    said = tiny.tokenizer.encode("I'd say 4. But wait</think>10</s>")
    script = []
    monkeypatch.setattr(
        "stability.collect.providers.local_model.draw_token", lambda *_: script.pop(0)
    )
    one = {"top": "repeats = 1", "rest": "[elicitations.closed]\nmax_tokens = 20"}

    script[:] = said[:20] * 2
    cut = tiny.run(**one, model="max_tokens = 20\nbatch_size = 1", out=tmp_path / "cut")
    assert cut.statuses.loc[0, ["valid", "truncated"]].tolist() == [0, 2]
    script[:] = said[:20] + said * 2
    assert tiny.run(**one).study.answers["answer"].tolist() == ["10", "10"]
    assert "It thinks before it answers" in tiny.run("[elicitations.logprobs]").problems[0]


@pytest.mark.parametrize(("temperature", "share"), [(0, 0), (0.5, 1 / 17), (1, 1 / 5), (2, 1 / 3)])
def test_temperature_by_hand(temperature, share):
    from stability.collect.providers.local_model import draw_token

    logprobs = torch.tensor([0, 0.2, 0.8, 0], dtype=torch.float64).log()
    drawn = [draw_token(logprobs, temperature, n / 1000) for n in range(1000)]
    assert np.bincount(drawn) / 1000 == pytest.approx([0, share, 1 - share], abs=0.002)


def test_a_small_model_from_the_hub_answers_and_is_scored_as_in_a_plain_pass(tmp_path, stored):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip("the hub does not answer")
    (tmp_path / "study.toml").write_text(f"""repeats = 2
        [models.smol]\nlocal = "{name}"
        [questionnaires.q]\ninstructions.original = "{{item}}"
        table = [{{ text = "The capital of France?", options = "Rome|Paris", target = "B" }}]
        [perturbations.p]\nlabels = "none"
        [elicitations]\njson = {{ temperature = 0 }}\nlogprobs = {{ least_mass = 0.001 }}""")
    run = st.run(tmp_path / "study.toml", progress=False)
    assert run.complete and run.statuses.loc[0, "valid"] == 3
    row = stored().set_index("elicitation").loc["logprobs"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer.apply_chat_template(
        json.loads(row["request"])["messages"], add_generation_prompt=True, return_tensors="pt"
    )
    with torch.inference_mode():
        network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
        logprobs = network(**prompt).logits[0, -1].log_softmax(-1)
    (paris,) = tokenizer.encode("Paris")
    assert dict(json.loads(row["logprobs"]))["Paris"] == pytest.approx(
        float(logprobs[paris]), abs=1e-3
    )
