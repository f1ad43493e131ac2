"""Commands whose settings come from flags, and beneath those from a TOML file."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..errors import InputError, suggestion
from .flags import PATH, Flag

type Settings = dict[str, Any]
type Sections = Mapping[str, Sequence[click.Parameter]]


class Job(click.Command):
    """Calls its function with the settings that were given, and no defaults."""

    def __init__(self, run: Callable[[Settings], None], sections: Sections) -> None:
        params = [param for section in sections.values() for param in section]
        super().__init__(run.__name__, params=params, help=run.__doc__, no_args_is_help=True)
        self.run, self.sections = run, sections

    def invoke(self, ctx: click.Context) -> None:
        given = {
            str(param.name): _argument(param, ctx.params[str(param.name)])
            for param in self.params
            if ctx.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
        }
        from ..tables.options import layered

        if "config" in given:
            given = layered(self._saved(ctx, given["config"]), given)
        if not given.get("source"):
            raise click.UsageError("Name a file to read, or - for standard input.", ctx)
        self.run(given)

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
                try:
                    saved[str(own[key].name)] = _from_toml(ctx, own[key], value, path.parent)
                except click.BadParameter as error:
                    raise InputError(f"{written} in {path}: {error.message}") from None
        return saved


def job(sections: Sections) -> Callable[[Callable[[Settings], None]], Job]:
    """Make a command of a function, with flags under the headings of its help."""
    return lambda run: Job(run, sections)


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
    if isinstance(param, Flag) and param.read is not None:
        value = _argument(param, listed) if is_text else value
        if param.name == "parents" and isinstance(value, dict):
            beside = {dim: folder / str(source) for dim, source in value.items()}
            return {dim: path if path.is_file() else value[dim] for dim, path in beside.items()}
        return value
    several = param.multiple or param.nargs == -1
    if param.name == "columns" and not isinstance(value, str):
        return value
    if any(isinstance(one, dict | list) for one in (listed if several else [value])):
        raise click.BadParameter(f"it cannot be {value!r}.")
    if param.type is PATH:
        paths = [folder / str(one) for one in listed]
        return paths if several else paths[0]
    if param.name == "preset" and str(value).lower().endswith(".toml"):
        return str(folder / value)
    return param.type_cast_value(ctx, listed if several else str(value))
