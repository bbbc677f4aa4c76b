"""The provider for OpenAI and the servers that are compatible with it, through OpenAI's SDK."""

import json
from collections.abc import Callable
from importlib import import_module
from itertools import permutations
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from stability.collect.calls import Reply, Response
from stability.collect.prompts.build import Prompt
from stability.collect.providers.batches import Ended
from stability.collect.providers.endpoint import Endpoint
from stability.collect.store import Batch
from stability.collect.study_file.tables import Elicitation
from stability.errors import InputError, listing
from stability.parsing.api_response import Completion, Json, openai_completions

# Left alone, vLLM takes these from the checkpoint, and llama.cpp has defaults that cut the tail.
_NEUTRAL = {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}
_CLOCK_SKEW = 3600  # seconds


class OpenAIEndpoint(Endpoint):
    path: ClassVar[str] = "/chat/completions"

    api: Literal["openai"] = "openai"
    neutral_sampling: bool = True
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    top_logprobs: Annotated[int, Field(ge=1, le=20)] = 20

    @property
    def neutral_fields(self) -> dict[str, Any]:
        """OpenAI itself samples neutrally, and would reject most of these."""
        return _NEUTRAL if self.neutral_sampling and not self._is_at_openai else {}

    @property
    def _is_at_openai(self) -> bool:
        return (urlsplit(self.url).hostname or "").endswith(".openai.com")

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
        # OpenAI's reasoning models reject max_tokens, and Ollama knows no other name.
        usual = "max_completion_tokens" if self._is_at_openai else "max_tokens"
        field = self.max_tokens_field or usual
        request: dict[str, Any] = {"messages": prompt.messages(system_role=self.system_role)}
        request |= {"model": self.model, field: self.token_limit(elicitation)} | self.parameters
        if self.send_temperature:
            request["temperature"] = float(elicitation.temperature)
        if elicitation.kind == "logprobs":
            _refuse_unreadable(prompt.labels)
            request |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if elicitation.kind == "json":
            schema = {"name": "answer", "strict": True, "schema": prompt.answer_schema}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        return request

    def caveat(self, reply: Reply) -> str:
        if "fp_ollama" in reply.version:
            return (
                "Ollama ignores top_k and min_p in a request. It applies those of the Modelfile, "
                "where top_k is 40 unless set."
            )
        if reply.thought and "deepseek" in f"{self.url} {self.model}".casefold():
            return "DeepSeek's own API ignores the temperature when the model thinks, as it did."
        return ""

    def sdk(self) -> ModuleType:
        return import_module("openai")  # takes most of a second

    def client(self, **settings: Any) -> Any:
        return self.sdk().AsyncOpenAI(**settings)

    def key_header(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def completion(self, body: Json) -> Completion:
        return openai_completions(body)[0]

    def batches(self, client: Any) -> "_Batches":
        return _Batches(client, self.without_key)


class _Batches:
    _URL = "/v1/chat/completions"

    def __init__(self, client: Any, without_key: Callable[[str], str]) -> None:
        self.client, self.without_key = client, without_key

    async def submit(self, batch: Batch, requests: dict[str, dict[str, Any]]) -> str:
        lines = "".join(
            json.dumps({"custom_id": key, "method": "POST", "url": self._URL, "body": body}) + "\n"
            for key, body in requests.items()
        )
        file = await self.client.files.create(
            file=(f"{batch.tag}.jsonl", lines.encode()), purpose="batch"
        )
        # A retry could create the batch twice.
        created = await self.client.with_options(max_retries=0).batches.create(
            input_file_id=file.id,
            endpoint=self._URL,
            completion_window="24h",
            metadata={"llm_stability": batch.tag},
        )
        return created.id

    async def find(self, batch: Batch, known: set[str]) -> str | None:
        async for found in self.client.batches.list(limit=100):  # the newest first
            if (found.metadata or {}).get("llm_stability") == batch.tag:
                return found.id
            if found.created_at < batch.submitted - _CLOCK_SKEW:
                break
        return None

    async def results(self, batch_id: str) -> Ended | None:
        batch = await self.client.batches.retrieve(batch_id)
        if batch.status not in ("completed", "failed", "expired", "cancelled"):
            return None
        responses = {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            content = await self.client.files.content(file_id)
            for line in filter(None, content.content.splitlines()):
                record = json.loads(line)
                status, body = 408, {"error": record.get("error")}  # as when the batch expires
                if response := record.get("response"):
                    status, body = response["status_code"], response["body"]
                responses[record["custom_id"]] = Response(
                    status, self.without_key(json.dumps(body))
                )
        if batch.status != "failed":
            return Ended(responses)
        causes = [error.message or "" for error in (batch.errors and batch.errors.data) or ()]
        cause = self.without_key(" ".join(causes[:1]))
        return Ended(responses, f"failed ({cause}). If the queue is full, lower batch_size.")


def _refuse_unreadable(labels: tuple[str, ...]) -> None:
    """An option that a first token cannot name would silently get no probability."""
    words = [label.casefold().split()[0] for label in labels]
    unclear = [first for first, other in permutations(words, 2) if other.startswith(first)]
    unclear += [word for word in words if not word[0].isalnum()]
    if unclear:
        raise InputError(
            f"An endpoint gives logprobs of the first token, which cannot tell "
            f'{listing(unclear[:1])} from other replies. Use labels = "letters", or a local model.'
        )
