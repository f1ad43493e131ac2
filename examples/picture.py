"""Draw the README's picture: ``python examples/picture.py docs/images/cancellations.png``."""

import sys
from pathlib import Path

from matplotlib import pyplot

import constraintcube as cc

cube = cc.read_cube(
    Path(__file__).parent / "data" / "cancellations.csv",
    dims=["airline", "airport"],
    measure="flights",
    total_labels={"airline": "Total", "airport": "Total"},
    marks={"(D)": None},
    integer=True,
)
solution = cc.Model(cube).solve()

figure, (left, right) = pyplot.subplots(
    1, 2, figsize=(10.5, 3.2), width_ratios=[2, 3], layout="constrained"
)
figure.get_layout_engine().set(wspace=0.06, w_pad=0.12, h_pad=0.1)
solution.plot(ax=left)
solution.plot(kind="ranges", ax=right)
path = sys.argv[1] if len(sys.argv) > 1 else "cancellations.png"
figure.savefig(path, dpi=150)
print(f"Wrote {path}")
