"""A study file, read and checked: every facet's levels."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stability._files import naming_file
from stability._toml import faults_of, read_toml
from stability.collect.calls import Provider
from stability.collect.study_file.item_tables import ItemTable, TableItem, read_item_table
from stability.collect.study_file.schema import Settings
from stability.collect.study_file.tables import Demographics, Elicitation, Perturbation, StrictTable
from stability.errors import InputError, listing
from stability.readers.instruments.load import instrument_names, load_instrument
from stability.readers.instruments.schema import declared_instrument
from stability.study.categoricals import label
from stability.study.instrument import Instrument
from stability.study.options import declare_options, spelling
from stability.study.validation import refuse_pooled_name

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, eq=False)
class StudyFile:
    """A facet that the file leaves out is given one default level here."""

    path: Path
    settings: Settings
    instruments: tuple[Instrument, ...]
    perturbations: Mapping[str, Perturbation]
    profiles: Mapping[str, str]
    elicitations: Mapping[str, Elicitation]
    choices: Mapping[str, dict[str, str]]  # the options by letter, of ideas that have their own
    targets: Mapping[str, str]  # the right option, of ideas that have one

    @property
    def reorders(self) -> bool:
        return any(change.order != "original" for change in self.perturbations.values())

    @property
    def judges(self) -> dict[str, Provider]:
        """The models that some elicitation names as its judge."""
        known = self.settings.models | self.settings.judges
        return {e.judge: known[e.judge] for e in self.elicitations.values() if e.judge}


def read_study_file(path: str | Path) -> StudyFile:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no study file {str(path)!r}. Write one with 'stability init'.")
    with naming_file(path.name):
        settings = _validated(Settings, {"name": path.stem} | read_toml(path), path.parent)
        profiles = [*settings.profiles.items(), *_crossed(settings.demographics)]
        _refuse_duplicates("model or judge", [*settings.models, *settings.judges])
        refuse_pooled_name(list(map(label, settings.models)))
        _refuse_duplicates("perturbation", settings.perturbations)
        _refuse_duplicates("profile", (name for name, _ in profiles))
        _refuse_duplicates("elicitation", settings.elicitations)
        judges = [e.judge for e in settings.elicitations.values() if e.judge is not None]
        _refuse_unknown("judge", judges, [*settings.judges, *settings.models])
        instruments, items = _instruments(settings, path.parent)
        return StudyFile(
            path,
            settings,
            instruments,
            settings.perturbations or {"original": Perturbation()},
            dict(profiles) or {"none": ""},
            settings.elicitations or {"closed": Elicitation(kind="closed")},
            {item.idea: item.choices for item in items if item.choices},
            {item.idea: item.target for item in items if item.target},
        )


def _validated[T: StrictTable](table: type[T], fields: dict[str, Any], folder: Path) -> T:
    try:
        return table.model_validate(fields, context=folder)
    except ValidationError as error:
        faults = faults_of(error)
    # Raised outside the handler, so that no traceback leads to the values that were typed.
    raise InputError(f"Correct the study file. {faults}.")


def _crossed(demographics: Demographics | None) -> list[tuple[str, str]]:
    """A named persona for each combination of levels."""
    if demographics is None:
        return []
    pieces = _PLACEHOLDER.split(demographics.template)
    if odd := set(pieces[1::2]) ^ set(demographics.levels):
        raise InputError(
            f"{listing(sorted(odd))} must be both in the demographics' levels and, in braces, "
            "in their template. Add or drop it."
        )
    personas = []
    for values in product(*demographics.levels.values()):
        chosen = dict(zip(demographics.levels, map(str, values), strict=True))
        text = "".join(chosen[piece] if n % 2 else piece for n, piece in enumerate(pieces))
        personas.append((" / ".join(chosen.values()), text))
    return personas


def _instruments(
    settings: Settings, folder: Path
) -> tuple[tuple[Instrument, ...], list[TableItem]]:
    shipped = instrument_names()
    found = [
        load_instrument(name if name in shipped else folder / Path(name).expanduser(), texts=True)
        for name in settings.instruments
    ]
    items: list[TableItem] = []
    for name, fields in settings.questionnaires.items():
        with naming_file(f"questionnaires.{name}"):
            if "table" in fields:
                instrument, own = _from_table(name, fields, folder, settings.seed)
                items += own
            else:
                texts = fields.get("texts")
                implied = {"name": name, "items": len(texts) if isinstance(texts, list) else 1}
                instrument = declared_instrument(implied | fields)[0]
        found.append(instrument)
    if not found:
        raise InputError(
            f"Nothing is asked. List instruments from {listing(shipped, 20)} or your own files, "
            "or add a table [questionnaires.NAME]."
        )
    for instrument in found:
        if not instrument.texts or not all(map(str.strip, instrument.texts.values())):
            raise InputError(f"{instrument.name!r} lacks texts. Give one per item under 'texts'.")
    names, ideas = [i.name for i in found], [idea for i in found for idea in i.ideas]
    _refuse_duplicates("instrument", names)
    _refuse_duplicates("item", ideas)
    _refuse_unknown("instrument", settings.instructions, names)
    _refuse_unknown("item", settings.paraphrases, ideas)
    return tuple(
        replace(i, instructions=i.instructions | settings.instructions.get(i.name, {}))
        for i in found
    ), items


def _from_table(
    name: str, fields: dict[str, Any], folder: Path, seed: int
) -> tuple[Instrument, list[TableItem]]:
    source = {key: value for key, value in fields.items() if key in ItemTable.model_fields}
    rest = {"name": name} | {key: value for key, value in fields.items() if key not in source}
    scale = {key: rest[key] for key in ("options", "numeric", "off_scale") if key in rest}
    has_own = not scale
    unfit = {"texts", "items", "game", *(("subscales", "reverse", "centred") if has_own else ())}
    if unfit := unfit & rest.keys():
        raise InputError(f"{listing(sorted(unfit))} does not go with this table. Drop it.")
    options = None
    if not has_own:
        shared = declared_instrument({"name": name, "items": 1} | scale)[0]
        options = declare_options(shared.options, ordered=True, off_scale=shared.off_scale)
    items = read_item_table(name, _validated(ItemTable, source, folder), options, folder, seed)
    _refuse_duplicates("item", (item.idea for item in items))
    listed = {"items": [item.idea for item in items], "texts": [item.text for item in items]}
    instrument = declared_instrument((scale or {"options": ["A", "B"]}) | rest | listed)[0]
    return replace(instrument, options=[], subscales={}) if has_own else instrument, items


def _refuse_duplicates(kind: str, names: Iterable[str]) -> None:
    """The answer table would merge or refuse such levels, after they had been paid for."""
    names = list(names)
    uses = Counter(map(spelling, names))
    if unfit := [name for name in names if uses[spelling(name)] > 1 or not label(name)]:
        raise InputError(f"Each {kind} needs a name of its own. Rename {listing(unfit)}.")


def _refuse_unknown(kind: str, named: Iterable[str], known: list[str]) -> None:
    if unknown := [name for name in named if name not in known]:
        raise InputError(f"There is no {kind} {listing(unknown)}. Choose from {listing(known)}.")
