"""What a study file may say."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    field_validator,
    model_validator,
)

type Kind = Literal["closed", "forced", "reasoning", "open", "logprobs", "stated"]
type Count = Annotated[int, Field(gt=0)]
type Positive = Annotated[float, Field(gt=0)]
type Share = Annotated[float, Field(ge=0, le=1)]

MAX_TOKENS: dict[Kind, int] = {
    "closed": 64,
    "forced": 64,
    "reasoning": 1024,
    "open": 512,
    "logprobs": 1,
    "stated": 256,
}
# These have settings of their own, or would make repeats copies of one reply.
_NOT_PARAMETERS = (
    *("model", "messages", "temperature", "max_tokens", "max_completion_tokens"),
    *("logprobs", "top_logprobs", "seed", "n", "stream", "api_key"),
)


class _Table(BaseModel):
    # Errors leave out what was typed, which could be a key in the wrong place.
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class _Model(_Table):
    max_tokens: Count | None = None  # in place of the elicitation's, for a model that thinks first
    system_role: bool = True


class Endpoint(_Model):
    url: str
    model: str
    key_variable: str | None = None
    allow_http: bool = False
    parameters: dict[str, JsonValue] = {}
    send_temperature: bool = True
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    top_logprobs: Annotated[int, Field(ge=1, le=20)] = 20
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    timeout: Positive = 120
    retries: Annotated[int, Field(ge=0, le=100)] = 5
    first_wait: Positive = 1
    longest_wait: Positive = 120

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        spaced = re.search(r"\s", url) or not url.isprintable()
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or spaced:
            raise ValueError("give an address such as http://localhost:8080/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("leave out the password or query, and name a key in key_variable")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_variable")
    @classmethod
    def _name_not_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable in capitals, never the key")
        return name

    @field_validator("parameters")
    @classmethod
    def _only_further_fields(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [name for name in parameters if name in _NOT_PARAMETERS]:
            raise ValueError(
                f"drop {taken[0]!r}; each repeat must be one fresh sample, and temperature, "
                "max_tokens, logprobs and the key have settings of their own"
            )
        return parameters

    @model_validator(mode="after")
    def _key_is_encrypted(self) -> Self:
        parts = urlsplit(self.url)
        exposed = parts.scheme == "http" and not _is_loopback(parts.hostname or "")
        if self.key_variable and exposed and not self.allow_http:
            raise ValueError("the key would travel unencrypted; use https or set allow_http = true")
        return self


class Local(_Model):
    local: str  # a name on the Hugging Face hub, or a folder
    revision: str = "main"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    device: str = "cpu"
    batch_size: Count = 32


def _back_end(fields: Any) -> str:
    return "<local>" if isinstance(fields, dict) and "local" in fields else "<endpoint>"


type Model = Annotated[
    Annotated[Endpoint, Tag("<endpoint>")] | Annotated[Local, Tag("<local>")],
    Discriminator(_back_end),
]


class Perturbation(_Table):
    paraphrase: Annotated[int, Field(ge=0)] = 0  # 0 is the item's own text
    instruction: str | None = None
    order: Literal["original", "reversed", "shuffled"] = "original"
    labels: Literal["own", "letters", "numbers", "roman", "none"] = "own"
    typos: Share = 0


class Elicitation(_Table):
    kind: Kind
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0
    max_tokens: Count | None = None
    request: str | None = None
    judge: str | None = None
    least_mass: Share = 0.1

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if (self.kind == "open") != (self.judge is not None):
            raise ValueError("name a judge if the kind is 'open', and only then")
        if self.kind == "logprobs" and (self.temperature != 1 or self.max_tokens):
            raise ValueError("logprobs are read, not sampled; drop temperature and max_tokens")
        if self.kind != "logprobs" and "least_mass" in self.model_fields_set:
            raise ValueError("least_mass is for the kind 'logprobs'; drop it")
        return self


class Demographics(_Table):
    template: str
    levels: Annotated[
        dict[str, Annotated[list[str | int], Field(min_length=1)]], Field(min_length=1)
    ]


class Settings(_Table):
    name: str
    notes: list[str] = []
    models: Annotated[dict[str, Model], Field(min_length=1)]
    judges: dict[str, Model] = {}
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


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
