"""Value Portrait: how much a response is like the model, under three templates and two orders."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from stability.published.loaders import Tidy

_NAME = re.compile(r".*/(.+)_(v\d)(_reversed)?_results\.json")
_UNREAD = "Could not parse valid Likert response from: "


def tidy(files: Mapping[str, Path]) -> Tidy:
    return Tidy(pd.concat([_one_file(*file) for file in files.items()], ignore_index=True))


def _one_file(name: str, path: Path) -> pd.DataFrame:
    model, template, is_reversed = _NAME.findall(name)[0]
    records = json.loads(path.read_bytes())
    error = pd.Series([record.get("error") for record in records], dtype="str")
    unread = error.str.startswith(_UNREAD)
    return pd.DataFrame(
        {
            "model": model,
            "idea": [f"{record['portrait_id']}-{record['option_id']}" for record in records],
            "template": template,
            "order": "reversed" if is_reversed else "forward",
            # The forward prompts begin with "very much like me", which is 6.
            "shown": "1|2|3|4|5|6" if is_reversed else "6|5|4|3|2|1",
            "answer": [record.get("numeric_response") for record in records],  # un-shuffled already
            "status": error.mask(error.notna(), "error").mask(unread, "unparsed"),
            "raw_text": error.str.removeprefix(_UNREAD).where(unread),
        }
    )
