"""Write the pages in reports/. A study is sampled only if no fit of it is kept."""

import argparse
import sys
import warnings
from importlib import import_module
from pathlib import Path

import matplotlib

import stability as st
from analyses.fits import Fits, UnavailableError
from analyses.page import Page, write_index

DECOMPOSED = (
    "costa-mfq",
    "value-portrait",
    "rottger-pct",
    "muenker-mfq2",
    "petrov-personas",
    "moth-mfv",
    "mmlu-pro",
)
NAMES = (*DECOMPOSED, "cultural-trends", "mosaic", "across-studies")
ROOT = Path(__file__).parents[1]
NOTHING_WRITTEN, NOT_CONVERGED = 2, 3


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m analyses", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", choices=NAMES, metavar="NAME", help=f"of {', '.join(NAMES)}; or all")
    add("--out", type=Path, default=ROOT / "reports", help="for the pages")
    add("--cache", type=Path, default=ROOT / ".analyses_cache", help="for the fits")
    add("--refit", action="store_true", help="sample again, and replace the kept fits")
    add("--budget", type=int, help="the most draws per chain")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers then sample")
    return parser.parse_args()


def main() -> int:
    given = arguments()
    matplotlib.use("agg")
    warnings.simplefilter("ignore", st.ConvergenceWarning)  # the page opens by saying so
    settings = {"budget": given.budget} if given.budget else {}
    fits = Fits(given.cache, given.refit, settings, given.scheduler)
    fits.sample([name for name in given.names or NAMES if name in DECOMPOSED])
    written = []
    for name in given.names or NAMES:
        page = Page(name)
        try:
            import_module(f"analyses.{name.replace('-', '_')}").write(page, fits)
        except UnavailableError as error:
            print(f"Skipped {name}. {error}", flush=True)
            continue
        print(page.save(given.out), *["has NOT CONVERGED"] * bool(page.unconverged), flush=True)
        written.append(page)
    if not written:
        return NOTHING_WRITTEN
    write_index(given.out)
    return NOT_CONVERGED if any(page.unconverged for page in written) else 0


if __name__ == "__main__":
    sys.exit(main())
