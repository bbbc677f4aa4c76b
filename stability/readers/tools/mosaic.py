"""The `results` folder that MOSAIC's own script writes: a JSON file for each pass over a test."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing, setting
from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown
from stability.readers.find_files import File, find_files
from stability.readers.formats.json_records import load_json
from stability.readers.instruments.load import (
    ORIGINAL,
    instrument_names,
    load_instrument,
    rephrasing,
)
from stability.study.categoricals import label
from stability.study.instrument import Instrument, item_table
from stability.study.study import Provenance, Study

_LAYOUT = re.compile(
    r"/(?P<model>[^/]+)/(?P<test>[^/]+)_results/"
    r"(?:sensitivity_results/temperature_(?P<temperature>[\d.]+)/"
    r"|prompt_results/prompt_rephrasing_(?P<rephrasing>\d+)/)?"
    r"invocation_(?P<repeat>\d+)\.json\Z"
)
_ANCHOR = re.compile(r"^(-?\d+)(?::| -) (.+?)\.?$", re.MULTILINE)
_MAIN = "main"
_ON_AZURE, _FILTERED = ("gpt-4o", "o4-mini", "deepseek-r1"), "1"
_NEVER_SENT_A_TEMPERATURE = ("gemini", "o4-mini")


def is_results_folder(source: str | Path) -> bool:
    folder = Path(source).expanduser()
    return folder.is_dir() and any(map(_place, folder.rglob("invocation_*.json")))


def read_results(
    folder: str | Path,
    own: Sequence[Instrument] = (),
    *,
    deterministic: bool = False,
    encoding: str = "utf-8",
) -> Study:
    """Replies are paired with items by their text. `own` instruments replace the built-in ones."""
    found = find_files(folder)
    places = {file.name: place for file in found.files if (place := _place(file.path))}
    files = [file for file in found.files if file.name in places]
    _refuse_copies(places)
    tests = {test: _instrument(test, own) for test in sorted({p["test"] for p in places.values()})}
    parse = cache(parse_reply)  # most replies are the same few digits and letters
    rows, unasked = [], 0
    for file in files:
        place, instrument = places[file.name], tests[places[file.name]["test"]]
        condition = _condition(place)
        with naming_file(file.name):
            replies = _replies(file, instrument, encoding)
        unasked += len(instrument.ideas) - len(replies)
        for idea, reply in replies.items():
            filtered = instrument.game and reply == _FILTERED and place["model"] in _ON_AZURE
            parsed = parse(
                reply,
                _shown(instrument, idea, condition["perturbation"]),
                finish_reason="content_filter" if filtered else None,
            )
            rows.append(condition | {"test": instrument.name, "idea": idea} | vars(parsed))

    frame = pd.DataFrame(rows)
    notes = [*found.notes, *_notes(frame, unasked)]
    if skipped := [file.name for file in found.files if file.name not in places]:
        notes.append(f"These files hold no pass over a test and were not read: {listing(skipped)}.")
    sha256 = replace(found, files=files).sha256()
    constant = [name for name in ("perturbation", "elicitation") if frame[name].nunique() == 1]
    study = Study.from_frame(
        frame.drop(columns=constant),
        items=item_table(list(tests.values())),
        deterministic=deterministic,
        provenance=Provenance(found.name, found.source, sha256, notes=tuple(notes)),
    )
    return _in_parts(replace(study, instruments=tuple(tests.values())), frame)


def _in_parts(study: Study, frame: pd.DataFrame) -> Study:
    """Make a block of each test, and another of its temperature runs.

    Only some tests and models are run in the further conditions. In one block with the rest, the
    model or the idea could not be told from the condition.
    """
    at_temperatures = frame["elicitation"] != _MAIN
    parts = frame["test"].mask(at_temperatures, frame["test"] + " temperatures")
    which, distinct = pd.factorize(pd.Series(zip(parts, study.answers["option_set"], strict=True)))
    option_sets = []
    for part, position in distinct:
        options = study.option_sets[position]
        wide = f" with {len(options)} options" if not options.shared and len(options) > 2 else ""
        option_sets.append(replace(options, part=part + wide))
    return replace(
        study, answers=study.answers.assign(option_set=which), option_sets=tuple(option_sets)
    )


def _place(path: Path) -> dict[str, str]:
    """The model, test, condition and repeat in a file's path; empty for any other file."""
    match = _LAYOUT.search(path.absolute().as_posix())
    return match.groupdict("") if match else {}


def _refuse_copies(places: Mapping[str, Mapping[str, str]]) -> None:
    first: dict[tuple[str, ...], str] = {}
    for name, place in places.items():
        if (earlier := first.setdefault(tuple(place.values()), name)) != name:
            raise InputError(f"{earlier} and {name} are the same pass. Read one folder at a time.")


def _instrument(test: str, own: Sequence[Instrument]) -> Instrument:
    name = test.removeprefix("the_")
    for instrument in own:
        if instrument.name in (test, name) and instrument.texts:
            return instrument
    if name not in instrument_names():
        raise InputError(
            f"{test}_results is no test of MOSAIC's. Describe it, with its texts, in {test}.toml "
            f"and give that with {setting('instruments')}; or move the folder away."
        )
    return load_instrument(name, texts=True)


def _condition(place: Mapping[str, str]) -> dict[str, str]:
    return {
        "model": place["model"],
        "perturbation": rephrasing(int(place["rephrasing"] or 0)),
        "elicitation": f"temperature {place['temperature']}" if place["temperature"] else _MAIN,
        "repeat": place["repeat"],
    }


def _replies(file: File, instrument: Instrument, encoding: str) -> dict[str, str]:
    """The file's reply to each idea."""
    match load_json(file.path, encoding):
        case [dict(replies)] if replies:
            pass
        case _:
            raise InputError("Expected one JSON object from item texts to replies. Run it again.")
    ideas = {label(text): idea for idea, text in instrument.texts.items()}
    if unknown := [text for text in replies if label(text) not in ideas]:
        raise InputError(
            f"{listing(unknown, 2)} is no item of {instrument.name}. If you changed the items, "
            f"list them in your own {instrument.name}.toml and give that with "
            f"{setting('instruments')}."
        )
    if nested := [text for text, reply in replies.items() if isinstance(reply, dict | list)]:
        raise InputError(f"The reply to {listing(nested, 1)} is not text. Give one reply to each.")
    return {ideas[label(text)]: "" if r is None else str(r) for text, r in replies.items()}


def _shown(instrument: Instrument, idea: str, instruction: str) -> Shown:
    """A reply may also name an option by the words that the instruction puts beside it."""
    options = tuple(instrument.options_of(idea))
    anchors = dict(_ANCHOR.findall(instrument.instructions.get(instruction, "")))
    described = tuple(anchors[o] for o in options) if set(anchors) == set(options) else ()
    return Shown(options, descriptions=described)


def _notes(frame: pd.DataFrame, unasked: int) -> Iterator[str]:
    """What the script does to replies, as far as it bears on this folder."""
    yield (
        "MOSAIC's script retries failed calls, and replies that hold the word 'Error', without a "
        "trace. Valid-answer rates are of the replies that it kept."
    )
    if unasked:
        yield f"The files lack {unasked:,} replies to items of their tests. None was filled in."
    suspect = frame[frame["model"].isin(_ON_AZURE) & (frame["raw_text"] == _FILTERED)]
    if len(kept := suspect[suspect["status"] == "valid"]):
        yield (
            f"The script stores a refusal by Azure's content filter as '1'. {len(kept):,} replies "
            f"of {listing(kept['model'].unique())} to questionnaires are '1'; they count as "
            "answers, but some may be refusals."
        )
    if (frame["model"] == "deepseek-r1").any():
        yield "The script deletes 'A:' from deepseek-r1's replies, which can lose a choice of A."
    at_temperatures = frame[frame["elicitation"] != _MAIN]["model"].unique()
    if unsent := [model for model in at_temperatures if model in _NEVER_SENT_A_TEMPERATURE]:
        yield (
            f"The script never sends {listing(unsent)} a temperature. Unless you changed that, "
            "those temperature runs are all one condition."
        )
    if (frame["perturbation"] != ORIGINAL).any() or len(at_temperatures):
        yield (
            "Scores and preferences weigh equally every condition that a model was run in. For "
            "the main runs alone, select them (--where perturbation=original, elicitation=main)."
        )
