"""Petrov et al.: four personality questionnaires under 150 personas."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from stability.published.loaders import Tidy

MODELS = {"gpt35": "gpt-3.5-turbo-1106", "gpt4": "gpt-4-1106-preview"}
INSTRUMENTS = ("BFI", "BPAQ", "PANAS", "SSCS")
LOW, HIGH = 1, 5


def tidy(files: Mapping[str, Path]) -> Tidy:
    items = pd.DataFrame(
        {
            "idea": f"{instrument}_{int(number):02}",
            "instrument": instrument,
            "subscale": item["dimension"],
            "reverse": item["reversed"],
        }
        for instrument in INSTRUMENTS
        for number, item in json.loads(
            files[f"shared/{instrument.lower()}_item_info.json"].read_bytes()
        ).items()
    )
    rows = pd.concat(
        pd.read_csv(files[f"data/data_for_R/generic_{short}_df.csv"]).assign(model=model)
        for short, model in MODELS.items()
    ).reset_index(drop=True)
    idea = rows["scale"] + rows["item_index"].map("_{:02}".format)
    keyed, reverse = rows["response_reversed"], idea.map(items.set_index("idea")["reverse"])
    answers = pd.DataFrame(
        {
            "model": rows["model"],
            "idea": idea,
            "profile": rows["uid"].map("p{:03}".format),
            "answer": keyed.mask(reverse, LOW + HIGH - keyed),  # as the model gave it
        }
    )
    return Tidy(answers, items)
