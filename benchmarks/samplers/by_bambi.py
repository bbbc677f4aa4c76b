"""The nearest model that Bambi can express, under nutpie."""

import warnings
from dataclasses import replace

import nutpie

import stability as st
from benchmarks.runs import Run
from benchmarks.samplers import with_nutpie
from benchmarks.samplers.problem import SPEC, Problem


class Sampler:
    def __init__(self, study: st.Study, scale: str, warmup: int) -> None:
        self.warmup = warmup
        problem = Problem.of(study, scale)
        cheaper = problem.ordinal and problem.repeated
        self.note = "a cheaper model, with no cell effect" if cheaper else "its nearest model"
        with warnings.catch_warnings(action="ignore"):
            model = st.to_bambi(
                replace(st.load_spec(SPEC), cell_effect=not cheaper), study, scale=scale
            )
            model.build()
        built = model.backend.model
        self.names = [rv.name for rv in built.free_RVs if rv.name.endswith("_sigma")]
        self.compiled = nutpie.compile_pymc_model(built, var_names=self.names, freeze_model=True)

    def sample(self, centred: bool, cap: float, seed: int) -> Run:
        return with_nutpie.sample(self.compiled, self.names, self.warmup, cap, seed)
