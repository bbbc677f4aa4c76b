"""The provider for Anthropic's Messages API, through its SDK. Needs the extra `anthropic`."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar, Literal

from pydantic import field_validator

from stability.collect.calls import Response
from stability.collect.prompts.build import Prompt
from stability.collect.providers.batches import Ended
from stability.collect.providers.endpoint import Endpoint
from stability.collect.store import Batch
from stability.collect.study_file.tables import Elicitation
from stability.errors import InputError, import_extra
from stability.parsing.api_response import Completion, Json, anthropic_completion

# A batch's errors come without the status that the same error has outside a batch.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}
_SECONDS_TO_ARRIVE = 600


class AnthropicEndpoint(Endpoint):
    path: ClassVar[str] = "/v1/messages"

    api: Literal["anthropic"]

    @field_validator("url")
    @classmethod
    def _without_version(cls, url: str) -> str:
        return url.removesuffix("/v1")

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
        if elicitation.kind == "logprobs":
            raise InputError("Anthropic gives no logprobs. Drop the model, or that elicitation.")
        messages = prompt.messages(system_role=self.system_role)
        request: dict[str, Any] = {"model": self.model, "messages": messages}
        if messages[0]["role"] == "system":
            request["system"] = messages.pop(0)["content"]
        request |= {"max_tokens": self.token_limit(elicitation)} | self.parameters
        # 1 is the default, and the newer models reject the field.
        if self.send_temperature and elicitation.temperature != 1:
            request["temperature"] = float(elicitation.temperature)
        if elicitation.kind == "json":
            schema = {"type": "json_schema", "schema": prompt.answer_schema}
            request["output_config"] = request.get("output_config", {}) | {"format": schema}
        return request

    def sdk(self) -> ModuleType:
        return import_extra("anthropic", "anthropic", "Anthropic's API")

    def client(self, **settings: Any) -> Any:
        return self.sdk().AsyncAnthropic(**settings)

    def key_header(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def completion(self, body: Json) -> Completion:
        return anthropic_completion(body)

    def batches(self, client: Any) -> "_Batches":
        return _Batches(client, self.without_key)


class _Batches:
    def __init__(self, client: Any, without_key: Callable[[str], str]) -> None:
        self.client, self.without_key = client, without_key

    async def submit(self, batch: Batch, requests: dict[str, dict[str, Any]]) -> str:
        # A retry could create the batch twice.
        created = await self.client.with_options(max_retries=0).messages.batches.create(
            requests=[{"custom_id": key, "params": body} for key, body in requests.items()]
        )
        return created.id

    async def find(self, batch: Batch, known: set[str]) -> str | None:
        """These batches carry no tag, so ours is told by its size and time.

        Another's does no harm, since only results under our calls' keys are stored.
        """
        gaps = {}
        async for found in self.client.messages.batches.list(limit=100):  # the newest first
            gap = found.created_at.timestamp() - batch.submitted
            if gap < -_SECONDS_TO_ARRIVE:
                break
            size = sum(found.request_counts.to_dict().values())
            if gap < _SECONDS_TO_ARRIVE and size == batch.size and found.id not in known:
                gaps[found.id] = abs(gap)
        return min(gaps, key=gaps.__getitem__, default=None)

    async def results(self, batch_id: str) -> Ended | None:
        batches = self.client.messages.batches
        if (await batches.retrieve(batch_id)).processing_status != "ended":
            return None
        responses = {}
        async for line in await batches.results(batch_id):
            result = line.result
            status, body = 408, f"The request was {result.type} in its batch"
            if result.type == "succeeded":
                status, body = 200, result.message.to_json(indent=None, warnings=False)
            elif result.type == "errored":
                status = _STATUSES.get(result.error.error.type, 500)
                body = result.error.to_json(indent=None, warnings=False)
            responses[line.custom_id] = Response(status, self.without_key(body))
        return Ended(responses)
