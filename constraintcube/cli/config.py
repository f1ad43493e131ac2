"""A command's settings, from flags and a TOML file, and the model and solvers that they name."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ..errors import InputError, suggestion
from .options import PATH, ByMeasure, Flag, PathOrUrl, is_url

if TYPE_CHECKING:
    from ..jobs.job import Job

CONNECT_SECONDS = 10


type Settings = dict[str, Any]
type Sections = Mapping[str, Sequence[click.Parameter]]


class JobCommand(click.Command):
    """Calls its function with the settings that were given, and no defaults."""

    def __init__(self, run: Callable[[Settings], None], sections: Sections) -> None:
        params = [param for section in sections.values() for param in section]
        reads = any(param.name == "source" for param in params)
        super().__init__(run.__name__, params=params, help=run.__doc__, no_args_is_help=reads)
        self.run, self.sections = run, sections

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click lets the last use of a flag win.
        for param, uses in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if uses > 1 and isinstance(param, Flag) and not (param.multiple or param.is_flag):
                raise click.BadParameter(f"it takes one value, but was given {uses}.", ctx, param)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        started = time.monotonic()
        given = {
            str(param.name): _argument(param, ctx.params[str(param.name)])
            for param in self.params
            if ctx.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
        }
        from ..tables.options import layered

        if "config" in given:
            saved = self._saved(ctx, given["config"])
            rules = [*saved.get("constraints", ()), *given.get("constraints", ())]
            given = layered(saved, given, {"constraints": rules})
        if "source" in ctx.params and not given.get("source"):
            raise click.UsageError("Name a file to read, or - for standard input.", ctx)
        self.run({**given, "started": started})

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, params in self.sections.items():
            with formatter.section(title):
                options = (param for param in params if isinstance(param, click.Option))
                formatter.write_dl([r for option in options if (r := option.get_help_record(ctx))])

    def _saved(self, ctx: click.Context, path: Path) -> Settings:
        """A key is a flag or the library's name for it. Those of other commands are passed over."""
        from ..tables.options import read_toml

        group = ctx.find_root().command
        assert isinstance(group, click.Group)
        anywhere = {key for command in group.commands.values() for key in _by_key(command)}
        own, saved = _by_key(self), {}
        for written, value in read_toml(path).items():
            if (key := written.replace("-", "_")) not in anywhere:
                raise InputError(
                    f"{path} has no such option as {written!r}. {suggestion(key, anywhere)}"
                )
            if key in own:
                if own[key].name in saved:
                    raise InputError(f"{path} gives {written} twice, under two spellings.")
                try:
                    saved[str(own[key].name)] = _from_toml(ctx, own[key], value, path.parent)
                except click.BadParameter as error:
                    raise InputError(f"{written} in {path}: {error.message}") from None
        return saved


def job(sections: Sections) -> Callable[[Callable[[Settings], None]], JobCommand]:
    """Make a command of a function, with flags under the headings of its help."""
    return lambda run: JobCommand(run, sections)


def picked(settings: Settings, *names: str) -> Settings:
    """Those of the named settings that were given."""
    return {name: settings[name] for name in names if name in settings}


def _by_key(command: click.Command) -> dict[str, click.Parameter]:
    return {
        key.lstrip("-").replace("-", "_"): param
        for param in command.params
        for key in (str(param.name), max(param.opts, key=len))
    }


def _argument(param: click.Parameter, value: Any) -> Any:
    if not isinstance(param, Flag) or param.read is None:
        return value
    try:
        return param.read(value)
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param=param) from None


def _from_toml(ctx: click.Context, param: click.Parameter, value: Any, folder: Path) -> Any:
    """Text is read as the flag would be; a table or a number is the library's argument already."""
    listed = value if isinstance(value, list) else [value]
    is_text = bool(listed) and all(isinstance(one, str) for one in listed)
    if param.name == "measure":  # each text is one name, whatever it holds
        return value
    if isinstance(param, Flag) and isinstance(param.read, ByMeasure) and isinstance(value, dict):
        return {name: _from_toml(ctx, param, own, folder) for name, own in value.items()}
    if isinstance(param, Flag) and param.read is not None:
        value = _argument(param, listed) if is_text else value
        if param.name in ("parents", "crosswalks") and isinstance(value, dict):
            return {dim: _beside(folder, source) for dim, source in value.items()}
        return value
    several = param.multiple or param.nargs == -1
    if param.name == "constraints":
        return listed
    if param.name == "columns" and not isinstance(value, str):
        return value
    if any(isinstance(one, dict | list) for one in (listed if several else [value])):
        raise click.BadParameter(f"it cannot be {value!r}.")
    if param.type is PATH or isinstance(param.type, PathOrUrl):
        paths = [
            one if param.type is not PATH and is_url(one) else folder / str(one) for one in listed
        ]
        return paths if several else paths[0]
    if param.name == "preset" and str(value).lower().endswith(".toml"):
        return str(folder / value)
    return param.type_cast_value(ctx, listed if several else str(value))


def _beside(folder: Path, source: Any) -> Any:
    """A name as the file of that name in a folder, if there is one; it may be a column's."""
    if isinstance(source, list):
        return [_beside(folder, one) for one in source]
    return path if (path := folder / str(source)).is_file() else source


def sources(settings: Settings) -> list[Any]:
    """The files to read, with standard input for ``-``."""
    if any(map(is_url, settings["source"])):
        raise InputError("This command reads files. Export the table from its database first.")
    return [sys.stdin.buffer if str(path) == "-" else path for path in settings["source"]]


def in_database(settings: Settings) -> bool:
    """Whether the table is to be read where it is. The other database options need that."""
    named = (is_url(one) or one.suffix == ".duckdb" for one in settings.get("source", ()))
    stored = "table" in settings or any(named)
    if not stored and (idle := picked(settings, "totals_table", "labels_table", "into")):
        raise InputError(f"{min(idle)}= goes with a table in a database, which table= names.")
    return stored


def inputs(settings: Settings) -> list[Path]:
    """Every path that may be read: the sources, and any file that an option or a preset names."""
    from ..jobs.job import named_files

    given = [Path("/dev/stdin") if str(p) == "-" else p for p in settings.get("source", ())]
    given = [path for path in given if not is_url(path)]
    return [*given, *named_files({**settings, "output": None, "report": None})]


def time_left(settings: Settings, at_least: float = 0.0) -> float | None:
    """What remains of ``--time-limit``, which covers the whole command; or that share of it."""
    if (limit := settings.get("time_limit")) is None:
        return None
    return float(max(limit - (time.monotonic() - settings["started"]), at_least * limit))


def job_of(settings: Settings) -> Job:
    """The table's options, totals and constraints."""
    from ..jobs.job import Job
    from ..tables.options import option_names

    options = picked(settings, "preset", *option_names())
    return Job(options, **picked(settings, "totals", "totals_column", "constraints"))


@contextmanager
def effort_of(settings: Settings) -> Iterator[Settings]:
    """Keyword arguments for ``solve`` and ``bounds``, valid while any cluster is connected."""
    from ..solving.engine import Engine

    effort = picked(settings, "backend", "solver")
    Engine.of(effort.get("backend", "auto"), None, None, None)  # a typo should not wait for reading
    if (address := settings.get("scheduler")) is None:
        yield effort
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'constraintcube[dask]'.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield {**effort, "executor": client}
