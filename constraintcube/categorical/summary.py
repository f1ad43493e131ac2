"""What a fitted imputer will do, as a table and as one line for each column."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from .backoff import BackoffModel

STEP_DTYPES: dict[str, type] = dict.fromkeys(["target", "columns", "binned", "helpers"], object)
STEP_DTYPES |= {"exact": bool, "share": float, "accuracy": float}
NAMED_HELPERS = 3


def list_steps(models: Mapping[Hashable, BackoffModel], *, drawn: bool) -> pd.DataFrame:
    rows = []
    for target, model in models.items():
        for step, score in zip(model.steps, model.scores, strict=True):
            dependencies = [table.dependency for table in step.tables]
            lead, binned = next(((each.names, each.binned) for each in dependencies), ((), ()))
            names = dict.fromkeys(name for each in dependencies for name in each.names)
            helpers = tuple(name for name in names if name not in lead)
            accuracy = score.drawn_accuracy if drawn else score.accuracy
            rows.append((target, lead, binned, helpers, step.exact, score.share, accuracy))
    return pd.DataFrame(rows, columns=list(STEP_DTYPES)).astype(STEP_DTYPES)


def expected_accuracy(steps: pd.DataFrame) -> pd.Series[float]:
    hits = (steps["share"] * steps["accuracy"]).groupby(steps["target"], sort=False)
    return hits.sum().rename("accuracy")


def describe_steps(steps: pd.DataFrame) -> str:
    accuracies = expected_accuracy(steps)
    firsts = steps.drop_duplicates("target").to_dict("records")
    return "\n".join(
        f"{first['target']} from {_source(first)}: expected accuracy {accuracy:.1%}"
        for first, accuracy in zip(firsts, accuracies, strict=True)
    )


def _source(step: Mapping[Hashable, Any]) -> str:
    if not step["columns"]:
        return "its own distribution"
    text = " + ".join(f"{n} (binned)" if n in step["binned"] else str(n) for n in step["columns"])
    if step["exact"]:
        return f"{text}, exactly"
    if not step["share"]:
        return f"{text} (no key repeats to test it on), else its own distribution"
    named, unnamed = step["helpers"][:NAMED_HELPERS], len(step["helpers"][NAMED_HELPERS:])
    helped = f", helped by {', '.join(map(str, named))}" if named else ""
    return text + helped + (f" and {unnamed} more" if unnamed else "")
