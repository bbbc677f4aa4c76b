"""CPU time of attributes, structure and alignment on 545,400 answers.

python -m benchmarks.psychometrics
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

import stability as st
from benchmarks.markdown import header, row, seconds


def main() -> None:
    study, rng = st.load("costa-mfq"), np.random.default_rng(1)
    profiles, ideas = (study.answers[name].cat.categories for name in ("profile", "idea"))
    personas = pd.DataFrame({"profile": profiles, "age": rng.integers(18, 80, len(profiles))})
    personas["party"] = rng.choice(["left", "centre", "right"], len(profiles))
    people = pd.DataFrame(rng.integers(0, 6, (10_000, len(ideas))), columns=ideas)
    steps = {
        "describe": (),
        "scores": (),
        "structure": (),
        "attribute_shares": (personas,),
        "contrasts": (personas,),
        "alignment": (people,),
    }
    header("Step", "CPU time")
    for name, arguments in steps.items():
        # A new Study has computed nothing yet.
        function, fresh, began = getattr(st, name), replace(study), time.process_time()
        function(fresh, *arguments)
        row(f"`st.{name}`", seconds(time.process_time() - began))


if __name__ == "__main__":
    main()
