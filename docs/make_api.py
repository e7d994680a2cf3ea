"""Write api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

import deap_cmla

PARTS = ["benchmarks", "checkpoint", "parallel", "egt", "experiments", "plots", "sklearn"]
WIDTH = 100


def render_page() -> str:
    """The whole reference, in Markdown."""
    blocks = ["# API", "Written from the docstrings by `python docs/make_api.py`."]
    for name in ["deap_cmla", *(f"deap_cmla.{part}" for part in PARTS)]:
        module = import_module(name)
        blocks += [f"## {name}", format_docstring(module)]
        for public in module.__all__:
            item = getattr(module, public)
            if inspect.isclass(item) or inspect.isfunction(item):
                blocks += [f"### {public}", *describe(public, item)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def describe(name: str, item: Any) -> Iterator[str]:
    if not (inspect.isclass(item) and issubclass(item, BaseException)):
        yield f"```text\n{format_signature(name, item)}\n```"
    yield format_docstring(item)
    if inspect.isclass(item):
        yield "\n".join(list_members(item))


def list_members(kind: type) -> Iterator[str]:
    """A line for each documented method or property that `kind` itself defines."""
    # The bases that are not exported belong to the class that is.
    owners = [kind, *takewhile(is_internal, kind.__mro__[1:])]
    for name, member in (item for owner in owners for item in vars(owner).items()):
        if name.startswith("_") or not member.__doc__:
            continue
        summary = " ".join(inspect.cleandoc(member.__doc__).split(">>>")[0].split())
        if isinstance(member, property | cached_property):
            yield f"- `{name}`: {summary}"
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            yield f"- `{name}({', '.join(list_parameters(getattr(kind, name)))})`: {summary}"


def is_internal(base: type) -> bool:
    return base.__module__.startswith("deap_cmla.strategies") and not hasattr(
        deap_cmla, base.__name__
    )


def list_parameters(function: Any) -> list[str]:
    """The parameters with their defaults, and without their types."""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    return re.split(r", (?=[\w*])", str(inspect.Signature(plain))[1:-1])


def format_signature(name: str, function: Any) -> str:
    lines = [f"{name}("]
    for parameter in list_parameters(function):
        if len(lines[-1]) + len(parameter) >= WIDTH:
            lines[-1] = lines[-1].rstrip()
            lines.append("    ")
        lines[-1] += f"{parameter}, "
    return "\n".join(lines).removesuffix(", ") + ")"


def format_docstring(item: Any) -> str:
    paragraphs = inspect.cleandoc(item.__doc__ or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render_page(), encoding="utf-8")
