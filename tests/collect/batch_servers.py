"""The batch interfaces of OpenAI and Anthropic, behind a loopback server.

Every request and response is checked against the types of the maker's SDK.
"""

import json
import re
import time
from datetime import UTC, datetime

from collect.loopback import Request, Response, completion, error, message
from pydantic import TypeAdapter


class _Batches:
    """A batch ends after `polls` retrievals. `script` answers each of its requests."""

    def __init__(self, server):
        self.server, server.batches = server, self
        self.batches, self.requests, self.headers = {}, [], []
        self.polls, self.script = 1, lambda request: "3"
        self.on_create = lambda response: response

    def respond(self, method, path, headers, content):
        self.headers.append(headers)
        return self.route(f"{method} {path.partition('?')[0]}", content)

    def create(self, bodies, **fields):
        name, results = f"batch_{len(self.batches) + 1}", {}
        for key, body in bodies:
            assert re.fullmatch(r"[\w-]{1,64}", key) and key not in results
            self.requests.append(Request(1000 + len(self.requests), "", {}, body, 0))
            results[key] = (self.requests[-1], self.script(self.requests[-1]))
        # Results come in any order.
        results = dict(reversed(results.items()))
        self.batches[name] = {"results": results, "polls": 0, "time": time.time(), **fields}
        return self.on_create(Response(self.described(name)))

    def retrieve(self, name):
        self.batches[name]["polls"] += 1
        return Response(self.described(name))

    def listed(self):
        data = [self.described(name) for name in reversed(self.batches)]
        return Response({"data": data, "has_more": False})

    def has_ended(self, name):
        return self.batches[name]["polls"] > self.polls


def _lines(records):
    return Response("".join(f"{json.dumps(record)}\n" for record in records))


class OpenAIBatches(_Batches):
    settings = ""
    reply = staticmethod(completion)

    def __init__(self, server):
        super().__init__(server)
        self.files, self.failure = [], None

    def route(self, request, content):
        from openai.types import BatchCreateParams, FileObject

        if request == "POST /v1/files":
            assert re.search(rb'name="purpose"\s+batch', content)
            self.files.append(list(map(json.loads, re.findall(rb"(?m)^\{.*\}", content))))
            file = {"id": str(len(self.files) - 1), "bytes": 1, "created_at": 1, "filename": "f"}
            file |= {"object": "file", "purpose": "batch", "status": "processed"}
            return Response(FileObject.model_validate(file).to_dict())
        if request == "POST /v1/batches":
            fields = TypeAdapter(BatchCreateParams).validate_json(content)
            lines = self.files[int(fields["input_file_id"])]
            assert {(line["method"], line["url"]) for line in lines} == {
                ("POST", fields["endpoint"])
            }
            return self.create([(line["custom_id"], line["body"]) for line in lines], fields=fields)
        if request == "GET /v1/batches":
            return self.listed()
        if match := re.fullmatch(r"GET /v1/files/(\w+)-(out|errors)/content", request):
            records = [self.record(k, *r) for k, r in self.batches[match[1]]["results"].items()]
            good = [r for r in records if r["response"] and r["response"]["status_code"] == 200]
            return _lines(good if match[2] == "out" else [r for r in records if r not in good])
        return self.retrieve(request.removeprefix("GET /v1/batches/"))

    def record(self, key, request, result):
        if result is None:
            expired = {"code": "batch_expired", "message": "The window has ended."}
            return {"custom_id": key, "response": None, "error": expired}
        if not isinstance(result, Response):
            result = Response(completion(result, request) if type(result) is str else result)
        response = {"status_code": result.status, "body": result.body}
        return {"custom_id": key, "response": response, "error": None}

    def described(self, name):
        from openai.types import Batch

        batch = self.batches[name]
        fields = {"id": name, "object": "batch", "created_at": int(batch["time"])} | batch["fields"]
        fields["status"] = "in_progress"
        if self.failure:
            fields |= {"status": "failed", "errors": {"data": [{"message": self.failure}]}}
        elif self.has_ended(name):
            files = {"output_file_id": f"{name}-out", "error_file_id": f"{name}-errors"}
            fields |= {"status": "completed"} | files
        return Batch.model_validate(fields).to_dict()


class AnthropicBatches(_Batches):
    settings = 'api = "anthropic"'
    reply = staticmethod(message)

    def __init__(self, server):
        super().__init__(server)
        self.results_at = server.url
        server.script = lambda request: message("3", request)

    def route(self, request, content):
        if request == "POST /v1/messages/batches":
            lines = json.loads(content)["requests"]
            return self.create([(line["custom_id"], line["params"]) for line in lines])
        if request == "GET /v1/messages/batches":
            return self.listed()
        if match := re.fullmatch(r"GET /v1/messages/batches/(\w+)(/results)?", request):
            results = self.batches[match[1]]["results"].items()
            return (
                _lines(self.record(k, *r) for k, r in results)
                if match[2]
                else self.retrieve(match[1])
            )
        return error(404)

    def record(self, key, request, result):
        from anthropic.types.messages import MessageBatchIndividualResponse

        if result is None:
            result = {"type": "expired"}
        elif isinstance(result, Response):
            fault = result.body["error"] | {"type": "invalid_request_error"}
            result = {"type": "errored", "error": {"type": "error", "error": fault}}
        else:
            said = message(result, request) if type(result) is str else result
            result = {"type": "succeeded", "message": said}
        line = {"custom_id": key, "result": result}
        return MessageBatchIndividualResponse.model_validate(line).to_dict()

    def described(self, name):
        from anthropic.types.messages import MessageBatch

        batch, ended = self.batches[name], self.has_ended(name)
        counts = dict.fromkeys(["canceled", "errored", "expired", "processing", "succeeded"], 0)
        counts["succeeded" if ended else "processing"] = len(batch["results"])
        created = datetime.fromtimestamp(batch["time"], UTC)
        return MessageBatch(
            id=name,
            type="message_batch",
            created_at=created,
            expires_at=created,
            request_counts=counts,
            processing_status="ended" if ended else "in_progress",
            results_url=f"{self.results_at}/messages/batches/{name}/results" if ended else None,
        ).to_dict(mode="json")
