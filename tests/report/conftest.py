import pytest

import stability as st
from stability.report.tables import Estimates


@pytest.fixture(scope="session")
def plain_fit():
    design = {"model": 3, "idea": 8, "perturbation": 2, "profile": 2}
    sd = {"model": 0.3, "idea": 3, "model:idea": 0.3, "perturbation": 0.5, "profile": 0.5}
    sd |= {f"{a}:{b}": 0.3 for a in ("model", "idea") for b in ("perturbation", "profile")}
    sd["perturbation:profile"] = 0.1
    simulation = st.simulate(design, options=3, repeats=6, sd=sd, concentration=8)
    return st.fit(simulation.study, scale="score", progress=False)


@pytest.fixture(scope="session")
def plain_estimates(plain_fit):
    return Estimates(plain_fit)
