"""Write api.md from the docstrings: ``uv run python docs/make_api.py``."""

import inspect
import re
import textwrap
from annotationlib import Format
from functools import cached_property
from pathlib import Path

import constraintcube as cc

PAGE = Path(__file__).with_name("api.md")
HEADING = """\
# API reference

Every name of `import constraintcube as cc`. `docs/make_api.py` writes this page from the
docstrings, which `help()` shows too.

| To | Call |
|---|---|
| Describe a frame or an array | [`Cube`](#cube), [`Cube.from_array`](#cubefrom_array) |
| Read a published file | [`describe`](#describe), [`read_cube`](#read_cube) |
| State what is known | [`Model.add`](#modeladd) |
| Fill the holes | [`Model.solve`](#modelsolve), [`fill_parts`](#fill_parts) |
| Know what the truth must be | [`Model.bounds`](#modelbounds), [`Model.explain`](#modelexplain) |
| Know what it is likely to be | [`Model.sample`](#modelsample), [`backtest`](#backtest) |
| Find totals that disagree | [`Model.diagnose`](#modeldiagnose) |
| Check a table before publishing it | [`audit`](#audit) |
| Fill categorical columns | [`FDImputer`](#fdimputer), [`find_dependencies`](#find_dependencies) |
"""
FIRST = ["Cube", "Expression", "Constraint", "Model", "Solution"]
INTERNAL = {"evaluate"}


def public_members(owner):
    """The documented methods and properties that a class itself defines."""
    for name, member in vars(owner).items():
        kinds = property | cached_property | classmethod
        is_code = inspect.isfunction(member) or isinstance(member, kinds)
        # Scikit-learn adds methods such as set_fit_request to an estimator's class.
        hidden = name.startswith("_") or name.endswith("_request") or name in INTERNAL
        if is_code and not hidden and member.__doc__:
            yield name, getattr(owner, name)


def markdown(docstring):
    """Google-style sections as lists, and examples as fenced blocks."""
    parts = re.split(
        r"^(\w+):\n((?:(?: {4}.*)?\n)+)", inspect.cleandoc(docstring) + "\n", flags=re.M
    )
    blocks = [parts[0]]
    for title, body, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        body = textwrap.dedent(body).strip()
        if title == "Example":
            blocks.append(f"```pycon\n{body}\n```")
        elif title == "Returns":
            blocks.append(f"**Returns** {body}")
        else:
            items = re.sub(r"^([\w*, ]+?): ", r"- `\1`: ", re.sub(r"\n +", " ", body), flags=re.M)
            blocks.append(f"**{title}**\n\n{items}")
        blocks.append(after)
    text = "\n\n".join(block.strip() for block in blocks if block.strip())
    return re.sub(r"(?<!`)``([^`]+)``", r"`\1`", text)


def call(name, function):
    """How a function is called, with its defaults and what it returns."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    returns = signature.return_annotation
    result = "" if returns in (signature.empty, "None") else f" -> {returns}"
    line = f"{name}{inspect.Signature(parameters)}{result}"
    return f"```py\n{textwrap.fill(line, 96, subsequent_indent='    ')}\n```"


def page():
    """The whole reference."""
    blocks = [HEADING.strip()]
    for name in [*FIRST, *sorted(set(cc.__all__) - set(FIRST), key=lambda n: (n[0].isupper(), n))]:
        thing = getattr(cc, name)
        blocks.append(f"## {name}")
        if inspect.isfunction(thing) or "\nArgs:" in inspect.getdoc(thing):
            blocks.append(call(name, thing))
        blocks.append(markdown(thing.__doc__))
        for part, member in public_members(thing) if inspect.isclass(thing) else ():
            blocks.append(f"### {name}.{part}")
            if callable(member):
                blocks.append(call(part, member))
            blocks.append(markdown(member.__doc__))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
