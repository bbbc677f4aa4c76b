"""Processor time to read other tools' logs: `python -m benchmarks.tool_logs`."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from stability.readers.read import read

QUESTIONS = 10_000


def harness_sample(number: int) -> dict:
    requests = {
        f"gen_args_{n}": {"arg_0": "Which?", "arg_1": f" {c}"} for n, c in enumerate("ABCD")
    }
    scores = [[str(-1.5 - (number + n) % 4), "False"] for n in range(4)]
    sample = {"doc_id": number, "doc": {"n": number}, "target": "0", "arguments": requests}
    return sample | {"resps": [[score] for score in scores], "filtered_resps": scores}


def batch_result(number: int, model: str) -> dict:
    content = [{"type": "text", "text": f"Answer: {'ABCD'[number % 4]}"}]
    message = {"id": str(number), "model": model, "content": content, "stop_reason": "end_turn"}
    return {"custom_id": f"q{number}", "result": {"type": "succeeded", "message": message}}


def main() -> None:
    tools = {"lm-eval": lambda number, _: harness_sample(number), "Anthropic batch": batch_result}
    for tool, record in tools.items():
        with TemporaryDirectory() as folder:
            for model in "ab":
                path = Path(folder, model, "samples.jsonl")
                path.parent.mkdir()
                path.write_text("\n".join(json.dumps(record(n, model)) for n in range(QUESTIONS)))
            start = time.process_time()
            read(folder, options=list("ABCD"))
            print(
                f"{tool}, 2 models × {QUESTIONS:,} questions: {time.process_time() - start:.1f} s"
            )


if __name__ == "__main__":
    main()
