"""The provider for Hugging Face models in this process. PyTorch is imported only to ask one."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from anyio.to_thread import run_sync

from stability.collect.calls import Call, Failure, Reply, Response
from stability.collect.prompts.build import Prompt
from stability.collect.run_state import ModelRun
from stability.collect.study_file.tables import Count, Elicitation, ModelTable
from stability.errors import import_extra
from stability.parsing.probabilities import TokenMass
from stability.parsing.shown_options import Shown, name_of

_HEADING = "Scenario "


class HuggingFaceModel(ModelTable):
    local: str  # a name on the Hugging Face hub, or a folder
    revision: str = "main"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    device: str = "cpu"
    batch_size: Count = 32
    _source: str = ""

    def model_post_init(self, study_folder: Path | None) -> None:
        folder = (study_folder or Path()) / Path(self.local).expanduser()
        self._source = str(folder) if folder.is_dir() else self.local

    @property
    def address(self) -> str:
        return "local"

    @property
    def key_variable(self) -> None:
        return None

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
        request: dict[str, Any] = {"messages": prompt.messages(system_role=self.system_role)}
        request |= {"model": self.local, "revision": self.revision, "dtype": self.dtype}
        if elicitation.kind == "logprobs":
            # In a game, small models give the heading "Scenario B" even when asked for the letter.
            headings = [_HEADING + k for k in prompt.labels if f"{_HEADING}{k}:" in prompt.user]
            strings = (*prompt.labels, *(prompt.descriptions or headings))
            return request | {"score": list(dict.fromkeys(strings))}
        # Where any number is an answer, the labels are only the options off the scale.
        if elicitation.kind == "json" and not prompt.bounds:
            request["choose"] = list(prompt.labels)
        limit, temperature = self.token_limit(elicitation), float(elicitation.temperature)
        return request | {"temperature": temperature, "max_tokens": limit, "seed": seed}

    def check_ready(self, name: str) -> None:
        module = "stability.collect.providers.local_model"
        import_extra(module, "local", f"The local model {name!r}")

    @asynccontextmanager
    async def connect(self, run: ModelRun) -> AsyncIterator["_Session"]:
        """Local models take turns, since they share the memory."""
        from stability.collect.providers.local_model import LOADING_ERRORS, LoadedModel

        session = _Session(run, self.batch_size)
        async with run.state.memory:
            load = partial(LoadedModel, self._source, self, lambda: run.state.interrupted)
            try:
                if run.may_ask:
                    session.model = await run_sync(load, abandon_on_cancel=True)
            except LOADING_ERRORS as error:
                cause = " ".join(str(error).split())[:300]
                run.stop(f"It did not load ({cause}). Check local, revision and device.")
            yield session
            session.model = None

    def read(self, response: Response) -> Failure:
        return Failure("A local model has no server whose response could be read.")

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        mass: dict[str | None, float] = dict.fromkeys([*shown.options, None], 0.0)
        for text, logprob in reply.logprobs or ():
            name = text if name_of(text) in shown.names else text.removeprefix(_HEADING)
            mass[shown.names.get(name_of(name))] += math.exp(logprob)
        return TokenMass({label: mass[label] for label in shown.options}, mass[None])

    def caveat(self, reply: Reply) -> str:
        return "It ran locally, on its whole vocabulary: no top-p, top-k or penalty applied."


class _Session:
    def __init__(self, run: ModelRun, batch_size: int) -> None:
        self.run, self.batch_size = run, batch_size
        self.model: Any = None

    async def ask(self, calls: Iterator[Call]) -> None:
        run = self.run
        batch: list[Call] = []
        while run.may_ask and (batch := [*batch, *islice(calls, self.batch_size - len(batch))]):
            requests = {call: run.request(call) for call in batch if run.spend()}
            outcomes = await run_sync(self.model.answer, requests, abandon_on_cancel=True)
            batch = []
            for call, found in outcomes.items():
                outcome = run.review(call, requests[call], found)
                if isinstance(outcome, Failure) and outcome.fatal:
                    run.stop(outcome.message)
                elif isinstance(outcome, Failure) and outcome.adapted:
                    batch.append(call)
                elif following := run.record(call, requests[call], outcome):
                    batch.append(following)

    async def finish(self, due: Callable[[], Iterator[Call]]) -> None:
        await self.ask(due())
