"""The provider for Hugging Face models in this process. PyTorch is imported only to ask one."""

import math
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any, Literal

from anyio.to_thread import run_sync

from stability.collect.calls import Call, Reply
from stability.collect.prompts.build import Prompt
from stability.collect.run_state import RunState
from stability.collect.study_file.tables import Count, Elicitation, ModelTable
from stability.errors import import_extra
from stability.parsing.probabilities import TokenMass
from stability.parsing.shown_options import Shown, name_of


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

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
        request: dict[str, Any] = {"messages": prompt.messages(system_role=self.system_role)}
        request |= {"model": self.local, "revision": self.revision, "dtype": self.dtype}
        if elicitation.kind == "logprobs":
            return request | {"score": list(dict.fromkeys(prompt.labels + prompt.descriptions))}
        limit, temperature = self.token_limit(elicitation), float(elicitation.temperature)
        return request | {"temperature": temperature, "max_tokens": limit, "seed": seed}

    def check_ready(self, name: str) -> None:
        module = "stability.collect.providers.local_model"
        import_extra(module, "local", f"The local model {name!r}")

    async def ask(self, name: str, calls: Iterator[Call], state: RunState) -> None:
        from stability.collect.providers.local_model import LOADING_ERRORS, LoadedModel

        async with state.memory:
            if not state.may_ask(name):
                return
            try:
                model = await run_sync(LoadedModel, self._source, self, abandon_on_cancel=True)
            except LOADING_ERRORS as error:
                cause = " ".join(str(error).split())[:300]
                state.stopped[name] = (
                    f"It did not load ({cause}). Check local, revision and device."
                )
                return
            for batch in batched(calls, self.batch_size):
                allowed = [call for call in batch if state.spend(name)]
                for call, outcome in await run_sync(model.answer, allowed, abandon_on_cancel=True):
                    state.record(name, call, outcome)
                if not state.may_ask(name):
                    return

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        mass: dict[str | None, float] = dict.fromkeys([*shown.options, None], 0.0)
        for text, logprob in reply.logprobs or ():
            mass[shown.names.get(name_of(text))] += math.exp(logprob)
        return TokenMass({label: mass[label] for label in shown.options}, mass[None])

    def notes(self, name: str) -> list[str]:
        return []
