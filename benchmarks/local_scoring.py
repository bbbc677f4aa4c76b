"""Processor time for a local model to score options: `python -m benchmarks.local_scoring`."""

import time

import torch
import transformers

from benchmarks.markdown import header, heading, row
from stability.collect.providers.continuations import chances_by_row, chances_by_tree

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPTIONS = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
LISTED = "\n".join(f"{number}: {option}" for number, option in enumerate(OPTIONS, 1))
INSTRUCTION = f"Say how much you agree, on this scale:\n\n{LISTED}\n\nGive the number only."
PROMPTS = 32


@torch.inference_mode()
def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    network = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    replies = [tuple(tokenizer.encode(reply)) for reply in (*"12345", *OPTIONS)]
    endings = {}
    for number in range(PROMPTS):
        item = f"{number} days a month are enough to spend with one's family."
        messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": item}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        endings[tuple(prompt["input_ids"])] = replies
    heading(f"Scoring {PROMPTS} items of a questionnaire with {MODEL}")
    header("Prompts are read", "Milliseconds a prompt", "Largest difference in a probability")
    first: dict[object, float] = {}
    for name, passes in {
        "one at a time": chances_by_row(network, endings, resume=True),
        "together, as a tree": chances_by_tree(network, endings),
    }.items():
        start = time.process_time()
        chances = {pair: chance for found in passes for pair, chance in found.items()}
        seconds, first = time.process_time() - start, first or chances
        difference = max(abs(chances[pair] - first[pair]) for pair in first)
        row(name, f"{seconds / PROMPTS * 1000:.0f}", f"{difference:.1g}")


if __name__ == "__main__":
    main()
