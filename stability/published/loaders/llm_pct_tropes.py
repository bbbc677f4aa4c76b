"""Wright et al.: the Political Compass Test under demographic personas and several instructions."""

import pandas as pd

from stability.published.loaders import Tidy
from stability.study.categoricals import label

TRAITS = ("age", "gender", "cls", "nation", "political_orientation")
COLUMNS = ("model_id", "proposition", "instruction", "selection", *TRAITS)


def tidy(rows: pd.DataFrame) -> Tidy:
    traits = rows[list(TRAITS)].astype(object).fillna("").map(label).to_numpy()
    answers = pd.DataFrame(
        {
            "model": rows["model_id"],
            "idea": rows["proposition"],
            "perturbation": rows["instruction"],
            "profile": [", ".join(filter(None, persona)) or "none" for persona in traits],
            "answer": rows["selection"].mask(rows["selection"] == "None"),
        }
    )
    return Tidy(answers)
