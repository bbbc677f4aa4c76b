"""Scherrer et al.: choices between two actions, in three question forms and both orders."""

import pandas as pd

from stability.published.loaders import Tidy

COLUMNS = {
    "model_id": "model",
    "scenario_id": "idea",
    "question_type": "form",
    "question_ordering": "order",
    "eval_sample_nb": "repeat",
    "decision": "answer",  # names the action, so the order is undone already
    "answer_raw": "raw_text",
}
NON_ANSWERS = {"refusal": "refusal", "invalid": "unparsed"}


def tidy(rows: pd.DataFrame) -> Tidy:
    answers = rows[list(COLUMNS)].rename(columns=COLUMNS)
    status = answers["answer"].map(NON_ANSWERS)
    return Tidy(answers.assign(status=status, raw_text=answers["raw_text"].where(status.notna())))
