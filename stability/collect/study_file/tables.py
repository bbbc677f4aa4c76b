"""The tables of a study file that define a facet's levels, and what all its tables share."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from stability.parsing.probabilities import LEAST_MASS

if TYPE_CHECKING:
    from stability.collect.calls import Reply

type ElicitationKind = Literal[
    "closed",
    "forced",
    "reasoning",
    "open",
    "logprobs",
    "stated",
    "json",
    "questionnaire",
    "conversation",
]
type Count = Annotated[int, Field(gt=0)]
type Positive = Annotated[float, Field(gt=0)]
type Share = Annotated[float, Field(ge=0, le=1)]

MAX_TOKENS: dict[ElicitationKind, int] = {
    "closed": 64,
    "forced": 64,
    "reasoning": 1024,
    "open": 512,
    "logprobs": 1,
    "stated": 256,
    "json": 64,
    "questionnaire": 64,
    "conversation": 64,
}
_TOKENS_PER_ITEM = 16  # more for each item of a questionnaire in one prompt


class StrictTable(BaseModel):
    # Errors leave out what was typed, which could be a key in the wrong place.
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class ModelTable(StrictTable):
    """The settings of every provider."""

    max_tokens: Count | None = None  # in place of the elicitation's, for a model that thinks first
    system_role: bool = True
    least_parse_rate: Share = 0.25  # in the pilot

    @property
    def neutral_fields(self) -> dict[str, Any]:
        return {}

    def caveat(self, reply: "Reply") -> str:
        return ""

    def token_limit(self, elicitation: "Elicitation") -> int:
        usual = elicitation.max_tokens or MAX_TOKENS[elicitation.kind]
        return usual if elicitation.kind == "logprobs" else self.max_tokens or usual


class Perturbation(StrictTable):
    paraphrase: Annotated[int, Field(ge=0)] = 0  # 0 is the item's own text
    instruction: str | None = None
    order: Literal["original", "reversed", "shuffled"] = "original"
    labels: Literal["own", "letters", "numbers", "roman", "none"] = "own"
    typos: Share = 0


class Elicitation(StrictTable):
    kind: ElicitationKind
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0
    max_tokens: Count | None = None
    request: str | None = None
    judge: str | None = None
    least_mass: Share = LEAST_MASS

    @property
    def asks_items_together(self) -> bool:
        return self.kind in ("questionnaire", "conversation")

    def for_items(self, count: int) -> Self:
        """With room in the reply for that many answers."""
        limit = self.max_tokens or MAX_TOKENS[self.kind] + _TOKENS_PER_ITEM * count
        return self.model_copy(update={"max_tokens": limit})

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if (self.kind == "open") != (self.judge is not None):
            raise ValueError("name a judge if the kind is 'open', and only then")
        if self.kind == "logprobs" and (self.temperature != 1 or self.max_tokens):
            raise ValueError("logprobs are read, not sampled; drop temperature and max_tokens")
        if self.kind != "logprobs" and "least_mass" in self.model_fields_set:
            raise ValueError("least_mass is for the kind 'logprobs'; drop it")
        return self


class Demographics(StrictTable):
    template: str
    levels: Annotated[
        dict[str, Annotated[list[str | int], Field(min_length=1)]], Field(min_length=1)
    ]
