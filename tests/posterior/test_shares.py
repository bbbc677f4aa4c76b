import numpy as np
from designs import crossed, shares_of, study_of

import stability as st


def test_an_interval_reaches_the_truth_where_the_dirichlet_does_not_fit():
    cells, rng = crossed(idea=30, profile=30), np.random.default_rng(0)
    p = np.where(rng.random((900, 1)) < 0.6, np.eye(6)[rng.integers(6, size=900)], 1 / 6)
    truth = (1 - (p**2).sum(axis=1)).mean() / (1 - (p.mean(axis=0) ** 2).sum())
    fit = st.fit(study_of(cells, rng.multinomial(5, p)), scale="category", progress=False)
    credible = (
        fit.idata["category"]["posterior"]["share"].sel(term="noise").quantile([0.025, 0.975])
    )
    noise = shares_of(fit.decomposition()).loc["noise"]
    assert not credible[0] < truth < credible[1]
    assert noise["lower"] < truth < noise["upper"]
