"""lm-evaluation-harness samples, which go through the general reader but hold two traps."""

from typing import Any

from stability.errors import InputError, listing
from stability.readers.read_settings import Request


def recognises(record: dict[str, Any]) -> bool:
    return {"doc_id", "resps", "filtered_resps"} <= record.keys()


def require_recipe(records: list[dict[str, Any]], request: Request) -> None:
    # Left to itself the reader could take `doc.answer`, the correct answer, for the model's.
    if not any("resps" in column for column in request.columns.values()):
        raise InputError(
            "These are lm-evaluation-harness samples. Map generated text with --column "
            "raw_text=resps.0, or each choice as in --column logprob_yes=filtered_resps.0.0."
        )
    filters = sorted({str(record.get("filter")) for record in records})
    if len(filters) > 1 and "filter" not in request.named_columns:
        raise InputError(
            f"Every reply appears once for each of the filters {listing(filters)}, and copies "
            "would pass for repeats. Keep one with --role elicitation=filter "
            f"--where filter={filters[0]}."
        )
