"""The public names, with their signatures. `make api` stores them, unless that would break the stored promise."""

import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import sys
import typing
from pathlib import Path

import typer.main

STORED = Path(__file__).parent / "stored" / "public-api.txt"
COMMAND = "donburiko"
# What each module promises. None stands for its `__all__`.
MODULES = {
    "donburiko_env": None,
    "donburiko_env.agent": ["ActingAgent", "Agent", "RememberingAgent"],
    "donburiko_env.donburiko_v0": ["env", "parallel_env", "raw_env"],
    "donburiko_env.history": ["Deal", "End", "Forfeit", "Play", "Showdown", "Take"],
    "donburiko_agents": None,
    "donburiko_agents.open_spiel": None,
    "donburiko_agents.training": None,
    "donburiko_agents.training.common": None,
    "donburiko_experiments": None,
}
INTERNAL = {
    "BenchmarkResult.write_into",
    "TournamentResult.add",
    "TournamentResult.so_far",
    "TournamentResult.write_into",
}


def stored():
    """For each module, and for the command: its names, each with its parameters as text, or "" if it takes none."""
    sections = {}
    for section in STORED.read_text(encoding="utf-8").strip().split("\n\n"):
        heading, *lines = section.split("\n")
        sections[heading.strip("[]")] = {
            name: mark + rest for name, mark, rest in (line.partition("(") for line in lines)
        }
    return sections


def present(section):
    if section == COMMAND:
        return dict(_commands())
    module = importlib.import_module(section)
    names = MODULES[section] or module.__all__
    found = (entry for name in sorted(names) for entry in _describe(name, getattr(module, name)))
    return {name: parameters for name, parameters in found if name not in INTERNAL}


def breaks(promised, now):
    """What would stop code that was written for `promised` from running alike."""
    return [
        f"{name}{old} is now {name + now[name] if name in now else 'gone'}"
        for name, old in promised.items()
        if name not in now or not accepts_the_same_calls(old, now[name])
    ]


def accepts_the_same_calls(old, new):
    if not (old and new):
        return old == new
    (old_places, old_names), (new_places, new_names) = _parse(old), _parse(new)
    added = [default for name, default in new_names.items() if name not in old_names]
    return (
        new_places[: len(old_places)] == old_places
        and all(name in new_names and default in (None, new_names[name]) for name, default in old_names.items())
        and None not in added
    )


def _parse(parameters):
    """The names that can be given by place, and every name's default as text: None if it has none."""
    arguments = ast.parse(f"def f{parameters}: ...").body[0].args
    places = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    defaults = [None] * (len(places) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    names = zip(places + [argument.arg for argument in arguments.kwonlyargs], defaults, strict=True)
    rest = {stars: "" for stars, given in (("*", arguments.vararg), ("**", arguments.kwarg)) if given}
    return places, {name: default and ast.unparse(default) for name, default in names} | rest


def _describe(name, value):
    if not inspect.isclass(value):
        is_function = callable(value) and not typing.get_origin(value)  # a type alias is callable too
        yield name, _parameters(value) if is_function else ""
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith("donburiko_")]
    made_by_us = any(vars(base).get("__init__") for base in ours) and not vars(value).get("_is_protocol")
    yield name, _parameters(value.__init__) if made_by_us else ""
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    fields += getattr(value, "model_fields", ())
    for member in sorted({*fields, *(member for base in ours for member in vars(base))}):
        if not member.startswith(("_", "model_config", "model_fields", "model_computed")):
            found = None if member in fields else getattr(value, member)
            is_method = inspect.isroutine(found) and not isinstance(found, functools.cached_property)
            yield f"{name}.{member}", _parameters(found) if is_method else ""


class _Text(str):
    __repr__ = str.__str__


def _parameters(function):
    """Without annotations, which each version of Python and NumPy spells in its own way."""
    parameters = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else _default(one.default))
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _default(value):
    try:
        return _Text(ast.unparse(ast.Constant(ast.literal_eval(repr(value)))))
    except (ValueError, SyntaxError):
        return _Text(str(value) if isinstance(value, enum.Enum) else "...")


def _commands():
    from donburiko_experiments.cli import app

    for name, command in sorted(typer.main.get_command(app).commands.items()):
        yield name, ""
        options = (option for parameter in command.params for option in parameter.opts + parameter.secondary_opts)
        yield from ((f"{name} {option}", "") for option in sorted(options) if option.startswith("-"))


def main():
    now = {section: present(section) for section in (*MODULES, COMMAND)}
    if "--break" not in sys.argv:
        faults = [fault for section, names in stored().items() for fault in breaks(names, now.get(section, {}))]
        if faults:
            sys.exit("\n".join([*faults, "To store that anyway: python -m tests.public_api --break"]))
    sections = ("\n".join([f"[{section}]", *map("".join, names.items())]) for section, names in now.items())
    STORED.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
