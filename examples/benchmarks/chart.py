"""Draw the results of `run.py --json RESULTS`.

Usage: python examples/benchmarks/chart.py RESULTS PICTURE
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

COLOURS = {"s2s": "#6aa5d8", "s2s-numba": "#14508c"}


def main(results: str, picture: str) -> None:
    groups = json.loads(Path(results).read_text())["geometric_means"]
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (group, means) in zip(panels, groups.items(), strict=True):
        means = {engine: mean for engine, mean in reversed(means.items()) if mean}
        colours = [COLOURS.get(engine, "#b0b0b0") for engine in means]
        bars = axes.barh(list(means), list(means.values()), color=colours, log=True)
        axes.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
        axes.set(title=group, xlim=(0.005, 5000))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("value and gradient, as a multiple of the plain function's time", fontsize=10)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:3])
