"""A second model's readings of the replies that the parser could not read, in any study."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from stability._files import naming_file
from stability._toml import faults_of, read_toml
from stability.collect.calls import Call, CellLevels, Provider
from stability.collect.design.crossed import JUDGEMENT
from stability.collect.interpret import interpret
from stability.collect.prompts.build import Prompt, judging
from stability.collect.run_state import RunState, Watch
from stability.collect.runner import ask_models
from stability.collect.store import Store
from stability.collect.study_file.schema import AnyProvider
from stability.collect.study_file.tables import Count, StrictTable
from stability.errors import InputError, either
from stability.parsing.readings import JUDGE, PARSER, overridden, read_by, text_replies
from stability.parsing.shown_options import Shown
from stability.parsing.text import without_thinking
from stability.study.names import IDEA
from stability.study.options import Options
from stability.study.study import Study

_SEED = 1


class JudgeFile(StrictTable):
    """What a judge's TOML file may say. `judge` is a model's table, as in a study file."""

    judge: AnyProvider
    max_calls: Count = 1000


def read_judge_file(path: Path) -> JudgeFile:
    with naming_file(path.name):
        if not path.is_file():
            raise InputError("There is no such file. Check its name.")
        try:
            return JudgeFile.model_validate(read_toml(path), context=path.parent)
        except ValidationError as error:
            raise InputError(f"{faults_of(error)}.") from None


def judged(study: Study, file: JudgeFile, store: Store, watch: Watch) -> Study:
    """The study with the answers that the judge finds. It is asked only what is not stored."""
    calls = _calls(study, file.judge)
    distinct = list(dict.fromkeys(calls.values()))
    if (due := sum(call not in store for call in distinct)) > file.max_calls:
        raise InputError(
            f"The judge would read {due:,} different replies, and the limit is {file.max_calls:,}. "
            f"To allow that, put max_calls = {due} on the first line of its file."
        )
    state = RunState(store, None, watch)
    ask_models({JUDGE: file.judge}, lambda _: (c for c in distinct if c not in store), state)
    replies = {call: reply for call in distinct if (reply := store.reply_to(call))}
    # Part of the leftovers would favour whichever model's replies came first.
    if missing := [call for call in distinct if call not in replies]:
        reason = state.stopped.get(JUDGE) or store.failure_of(missing[0]) or ""
        raise InputError(
            f"The judge has not read {len(missing):,} of {len(distinct):,} replies. {reason} "
            "What it read is stored, so running again asks only for the rest."
        )
    answers = {call: interpret(call, reply).answer for call, reply in replies.items()}
    found = pd.Series({row: answers[call] for row, call in calls.items()}, dtype=object).dropna()
    versions = ", ".join(sorted({reply.version for reply in replies.values()} - {""}))
    note = (
        f"A judge{f' ({versions})' if versions else ''} read {len(calls):,} unparsed replies, and "
        f"found an answer in {len(found):,}. Those answers are model-labelled."
    )
    return overridden(study, pd.DataFrame({"answer": found, "status": "valid"}), JUDGE, note)


def _calls(study: Study, judge: Provider) -> dict[int, Call]:
    """The call for each unparsed row. Equal replies to one question share theirs."""
    rows = text_replies(study)
    rows = rows[(rows["status"] == "unparsed") & (read_by(rows) == PARSER)]
    if "legend" not in study.answers or rows["legend"].hasnans:
        remedy = either(
            python="columns={'raw_text': 'YOURS'}", command_line="--column raw_text=YOURS"
        )
        raise InputError(
            "A judge needs the replies and the options as they were shown, which only a study "
            f"parsed here has. Have the replies parsed, with {remedy}."
        )
    questions = {idea: text for own in study.instruments for idea, text in own.texts.items()}

    @cache
    def call(idea: str, legend: str, text: str) -> Call:
        question = _question(questions.get(idea) or idea, Shown.from_legend(legend))
        prompt = judging(question, text)
        request = judge.request(prompt, JUDGEMENT, _SEED)
        own = Call(
            CellLevels(JUDGE, idea, "", "", ""), 1, judge, JUDGEMENT, prompt, question, request
        )
        return replace(own, judges=own)

    ideas = rows[IDEA] if IDEA in rows else [""] * len(rows)
    texts = ((without_thinking(text) or "").strip() for text in rows["raw_text"])
    replies = zip(rows.index, ideas, rows["legend"], texts, strict=True)
    return {row: call(idea, legend, text) for row, idea, legend, text in replies if text}


def _question(text: str, shown: Shown) -> Prompt:
    """The judge answers with a marker, as the model did, so that it need not undo a shuffle."""
    labels = shown.markers or shown.options
    # A reversed scale's own numbers would be a second set of numbers beside its markers.
    wording = shown.descriptions or (
        () if Options(shown.options + labels).numeric else shown.options
    )
    return Prompt("", text or "(not recorded)", shown.options, labels, wording, bounds=shown.bounds)
