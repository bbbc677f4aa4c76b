"""The top level of a study file, and which provider each of its models has."""

# Pydantic copies a field's mutable default.
# ruff: noqa: RUF012

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from stability.collect.providers.anthropic_api import AnthropicEndpoint
from stability.collect.providers.huggingface import HuggingFaceModel
from stability.collect.providers.openai_api import OpenAIEndpoint
from stability.collect.study_file.tables import (
    MAX_TOKENS,
    Count,
    Demographics,
    Elicitation,
    Perturbation,
    StrictTable,
)


def _provider_of(fields: Any) -> str:
    fields = fields if isinstance(fields, dict) else {}
    return "<local>" if "local" in fields else f"<{fields.get('api', 'openai')}>"


type AnyProvider = Annotated[
    Annotated[OpenAIEndpoint, Tag("<openai>")]
    | Annotated[AnthropicEndpoint, Tag("<anthropic>")]
    | Annotated[HuggingFaceModel, Tag("<local>")],
    Discriminator(
        _provider_of, custom_error_type="api", custom_error_message='api is "openai" or "anthropic"'
    ),
]


class Settings(StrictTable):
    name: str
    notes: list[str] = []
    models: Annotated[dict[str, AnyProvider], Field(min_length=1)]
    judges: dict[str, AnyProvider] = {}
    instruments: list[str] = []
    questionnaires: dict[str, dict[str, Any]] = {}  # instruments written out in the study file
    instructions: dict[str, dict[str, str]] = {}  # instrument -> name -> wording
    paraphrases: dict[str, list[str]] = {}  # idea -> wordings
    perturbations: dict[str, Perturbation] = {}
    profiles: dict[str, str] = {}
    demographics: Demographics | None = None
    elicitations: dict[str, Elicitation] = {}
    repeats: Count = 5
    fraction: Annotated[float, Field(gt=0, le=1)] = 1
    seed: int = 1
    max_calls: Count | None = None

    @model_validator(mode="after")
    def _whole_instruments(self) -> Self:
        if self.fraction < 1 and any(e.asks_items_together for e in self.elicitations.values()):
            raise ValueError("a questionnaire or conversation asks every item, so drop fraction")
        return self

    @field_validator("elicitations", mode="before")
    @classmethod
    def _named_after_their_kind(cls, tables: Any) -> Any:
        if not isinstance(tables, dict):
            return tables
        return {
            name: {"kind": name} | fields
            if name in MAX_TOKENS and isinstance(fields, dict)
            else fields
            for name, fields in tables.items()
        }
