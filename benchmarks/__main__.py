"""Time this package, and print Markdown tables as they are measured. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from benchmarks import (
    against_lme4,
    collecting,
    features,
    kinds,
    peers,
    reading,
    release,
    report,
    scaling,
    starting,
    streaming,
)
from benchmarks.designs import DESIGNS, PEERS, SMALL
from benchmarks.markdown import hardware

PARTS = (
    *("release", "lme4", "streaming", "peers", "report"),
    *("scaling", "kinds", "features", "reading", "collecting"),
)
_CAPPED = (*DESIGNS, *release.CASES)


def cap(text: str) -> dict[str, float]:
    design, _, seconds = text.rpartition("=")
    if (design and design not in _CAPPED) or not float(seconds) > 0:
        raise ValueError(text)
    return dict.fromkeys([design] if design else _CAPPED, float(seconds))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", choices=PARTS, help="by default, all")
    add = parser.add_argument_group("release").add_argument
    add("--cases", nargs="+", choices=release.CASES, default=release.CASES)
    add("--keep", type=Path, metavar="DIR", help="a folder in which to keep our reports")
    add("--alone", action="store_true", help="do not run the release")
    add = parser.add_argument_group("peers and report; the last two also for release").add_argument
    add(
        "--designs",
        nargs="+",
        choices=DESIGNS,
        default=list(DESIGNS),
        metavar="DESIGN",
        help=", ".join(DESIGNS),
    )
    add("--peers", nargs="*", choices=PEERS, default=PEERS, metavar="PEER", help=", ".join(PEERS))
    add("--cap", nargs="+", type=cap, default=[], metavar="[DESIGN=]SECONDS", help="for each peer")
    add("--seeds", type=int, default=1, help="runs of each sampler, whose median counts")
    add = parser.add_argument_group("scaling").add_argument
    add(
        "--powers",
        nargs="+",
        type=int,
        choices=scaling.LEVELS,
        default=[4, 5, 6],
        help="of ten cells",
    )
    add("--scale", choices=["category", "score"], default="category")
    add = parser.add_argument_group("streaming").add_argument
    add("--streamed", type=int, default=100_000_000, metavar="ROWS")
    add("--cells", type=int, default=200_000)
    add("--formats", nargs="+", choices=streaming.FORMATS, default=streaming.FORMATS)
    add("--shuffled", action="store_true", help="each file has its rows in random order")
    add = parser.add_argument_group("kinds").add_argument
    add("--kinds", nargs="+", choices=kinds.NAMES, default=kinds.NAMES)
    add("--sizes", nargs="+", choices=kinds.SIZES, default=list(kinds.SIZES))
    add("--fits", action="store_true", help="also analyse the small studies")
    add = parser.add_argument_group("lme4, features, reading and collecting").add_argument
    add("--rscript", default="Rscript", metavar="PATH", help="of an R that has lme4")
    add("--studies", nargs="+", choices=features.STUDIES, default=features.STUDIES)
    add("--trials", type=int, default=3, help="runs of a quick step, whose best counts")
    add("--rows", nargs="+", type=int, default=[2_500_000, 10_000_000], help="to read")
    add("--calls", type=int, default=100_000, help="for memory; a fifth of them for throughput")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    parts = given.parts or PARTS
    caps = {design: seconds for own in given.cap for design, seconds in own.items()}
    print(hardware(), flush=True)
    # A command's peak memory is never less than this process holds, so these parts come first.
    if "release" in parts:
        release.main(given.cases, given.seeds, caps, given.keep, given.alone)
    if "streaming" in parts:
        streaming.main(given.streamed, given.cells, given.formats, given.shuffled)
    if "kinds" in parts:
        kinds.main(given.kinds, given.sizes, given.fits)
    if "lme4" in parts:
        against_lme4.main(given.studies, given.rscript, given.trials)
    results = peers.main(given.designs, given.peers, caps, given.seeds) if "peers" in parts else {}
    if "report" in parts:
        if SMALL not in results:
            results = peers.main([SMALL], report.BASELINES, caps, given.seeds)
        report.main(results[SMALL])
    if "scaling" in parts:
        scaling.main(given.powers, given.scale)
    if "features" in parts:
        features.main(given.studies)
        starting.main(given.studies[-1], given.trials)
    if "reading" in parts:
        reading.main(given.rows, given.trials)
    if "collecting" in parts:
        collecting.main(given.calls)


if __name__ == "__main__":
    main()
