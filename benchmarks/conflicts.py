"""Time `Model.diagnose` on the Texas table with five typos, beside one LP solve of that table.

Run `python -m benchmarks.conflicts`.
"""

import copy

import numpy as np

import constraintcube as cc
from benchmarks import published
from benchmarks.peers import PlainLP, best_of


def mistyped_texas(seed: int = 0) -> tuple[cc.Model, list[str]]:
    """Five published county subtotals times ten, and their labels."""
    frame = published.texas().frame
    is_total = frame["naics"].isin(frame["naics_parent"]) & (frame["county"] != "Texas")
    rows = frame[is_total & (frame["employment"] > 100)].sample(5, random_state=seed).index
    frame.loc[rows, "employment"] *= 10
    tree = frame[["naics", "naics_parent"]].dropna().astype(str).drop_duplicates()
    tree = tree[tree["naics_parent"] != ""].set_index("naics")["naics_parent"]
    options = {"total_labels": {"county": "Texas"}, "hierarchies": {"naics": tree}}
    cube = cc.Cube(frame, ["county", "naics"], "employment", absent="zero", **options)
    return cc.Model(cube), [
        f"county={c}, naics={n}" for c, n in frame.loc[rows, ["county", "naics"]].to_numpy()
    ]


def main() -> None:
    model, typos = mistyped_texas()
    seconds, diagnosis = best_of(lambda: copy.copy(model), lambda fresh: fresh.diagnose())
    named = {term.labels for conflict in diagnosis.conflicts for term in conflict.terms}
    plain = PlainLP(cc.Model(published.texas()))
    one_lp = min(plain.warm_loop(np.empty(0, dtype=int))[0] for _ in range(3))
    print(f"{len(diagnosis.conflicts)} conflicts name {len(named & set(typos))} of the 5 typos")
    print(f"diagnose {seconds:.2f} s, one LP {one_lp:.2f} s: {seconds / one_lp:.1f} LP solves")


if __name__ == "__main__":
    main()
