"""The JSON and JSON Lines that `promptfoo eval --output` writes."""

import json
from pathlib import Path

import pandas as pd

from stability.errors import InputError, listing
from stability.parsing.api_response import Json
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tools.samples import WAYS_OF_ASKING, design_fields, meaning, with_wording
from stability.study.names import IDEA, MODEL, TARGET

_CALL_FAILED = 2  # a `failureReason`; 1 is an assertion that a reply did not meet


def recognises(record: Json) -> bool:
    whole = "evalId" in record and isinstance(record.get("results"), dict)
    return whole or {"promptIdx", "testIdx", "testCase", "provider"} <= record.keys()


def read_results(path: Path, records: list[Json], request: Request) -> SourceTable:
    """Providers are models, prompts are perturbations, and a test's variables give the rest."""
    results = records[0]["results"]["results"] if "testCase" not in records[0] else records
    if not results:
        raise InputError("This promptfoo evaluation has no results. Run it again.")
    frame = pd.DataFrame([_row(result, request) for result in results], dtype=object)
    column = pd.Series([result["promptIdx"] for result in results])
    columns = column.groupby([frame[MODEL], frame["prompt"]]).nunique()
    if columns.max() > 1:
        raise InputError(
            f"Several providers or prompts are named {listing(columns.idxmax())}. Give each a "
            "label of its own in the promptfoo configuration."
        )
    # promptfoo lists a repeat as one more test with the same variables.
    tests = pd.Series([json.dumps(_variables(result), sort_keys=True) for result in results])
    frame["repeat"] = tests.groupby([column, tests]).cumcount()
    table = SourceTable(path.name, frame)
    varies = frame["prompt"].nunique() > 1 and "prompt" not in request.named_columns
    return with_wording(table, "prompt") if varies else table


def _variables(result: Json) -> Json:
    """Without promptfoo's own, such as `__repeatIndex`."""
    return {k: v for k, v in result["testCase"].get("vars", {}).items() if not k.startswith("_")}


def _row(result: Json, request: Request) -> Json:
    variables = _variables(result)
    row = design_fields((result["testCase"].get("metadata") or {}) | variables)
    if not any(meaning(name) == IDEA for name in row):
        own = [
            value
            for name, value in sorted(variables.items())
            if meaning(name) not in WAYS_OF_ASKING
            and name not in ("answer", TARGET, *request.named_columns)
        ]
        row["item"] = ", ".join(map(str, own)) or "all tests"
    if "prompt" in row:
        row["prompt (metadata)"] = row["prompt"]
    provider, response = result["provider"], result.get("response") or {}
    row |= {MODEL: provider.get("label") or provider["id"], "prompt": result["prompt"]["label"]}
    assertions = result["testCase"].get("assert") or ()
    expected = [own.get("value") for own in assertions if own.get("type") == "equals"]
    if len(expected) == 1 and isinstance(expected[0], str | int | float):
        row[TARGET] = _filled(expected[0], variables)
    if response.get("error") or (result.get("failureReason") == _CALL_FAILED and not response):
        return row | {"status": "error", "raw_text": response.get("error") or result.get("error")}
    output = response.get("output")
    text = output if isinstance(output, str | None) else json.dumps(output, ensure_ascii=False)
    reason = "refusal" if response.get("isRefusal") else response.get("finishReason")
    return row | {"raw_text": text, "finish_reason": reason}


def _filled(expected: object, variables: Json) -> object:
    """An assertion's value may be a variable, as in `{{ right }}`."""
    return {f"{{{{{k}}}}}": v for k, v in variables.items()}.get(
        str(expected).replace(" ", ""), expected
    )
