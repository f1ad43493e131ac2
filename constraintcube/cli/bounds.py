"""``constraintcube bounds``."""

from typing import TYPE_CHECKING, Any

import click

from . import syntax
from .cluster import effort_of
from .flags import EFFORT, OUTPUT, READING, Flag
from .queries import read_query
from .reading import read_model
from .settings import Settings, job
from .terminal import Terminal, describe_ranges

if TYPE_CHECKING:
    import pandas as pd

QUESTION = [
    Flag(
        "--query",
        """A sum such as county=Kent,year=2020, or arithmetic: sum(county="Kent") / sum().""",
        "TEXT",
        multiple=True,
    ),
    Flag("--by", "One range for each group; DIM=DEPTH in a tree.", "A,B", syntax.grouping),
    Flag("--no-refine", "Answer at once, with ranges that may be wider.", is_flag=True),
    Flag("--explain", "Print the figures that prove each query's range.", is_flag=True),
]


@job({**READING, "The question": QUESTION, "Solving": EFFORT, "Output": OUTPUT})
def bounds(settings: Settings) -> None:
    """The guaranteed range of every hidden figure, or of a query."""
    import pandas as pd

    terminal = Terminal(settings)
    texts = settings.get("query") or (["sum()"] if "by" in settings else [])
    if settings.get("explain") and ("by" in settings or not texts):
        raise click.UsageError("--explain needs a --query, and no --by.")
    with effort_of(settings) as effort:
        with terminal.doing("Reading"):
            model = read_model(settings)
        queries = {text: read_query(text, model.cube, settings.get("by")) for text in texts}
        effort |= {"refine": not settings.get("no_refine"), "progress": terminal.progress}
        answers = {text: model.bounds(query, **effort) for text, query in queries.items()}
        ranges = _stacked(answers) if answers else pd.DataFrame(model.bounds(**effort))
    for query in queries.values() if settings.get("explain") else ():
        click.echo(model.explain(query), err=True)
    terminal.say(describe_ranges(ranges))
    terminal.write(ranges)


def _stacked(answers: dict[str, Any]) -> pd.DataFrame:
    """One table, which names the query of each row unless all are groups of the same one."""
    import pandas as pd

    from ..cube.inputs import free_name

    frames = [
        answer
        if isinstance(answer, pd.DataFrame)
        else pd.DataFrame([{"lower": answer.lower, "upper": answer.upper, "tight": answer.tight}])
        for answer in answers.values()
    ]
    if len(frames) == 1 and frames[0].shape[1] > 3:
        return frames[0]
    table = pd.concat(frames, ignore_index=True)
    ends = frames[0].columns[-3:]
    table = table[[*table.columns.drop(ends), *ends]]
    texts = pd.Index(list(answers)).repeat([len(frame) for frame in frames])
    table.insert(0, free_name("query", table.columns), texts)
    return table
