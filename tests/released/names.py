"""The public names of this checkout, one a line: commands, flags, registry fields and Python's."""

import inspect
import json

import click
from msgspec import Struct

import admitd
import admitd.testing
from admitd.cli.main import main
from tests.support.authoring import admitd as run


def public_names():
    return sorted(
        {
            *_command("admitd", main),
            *_schema("registry", json.loads(run("schema").stdout)),
            *_module(admitd),
            *_module(admitd.testing),
        }
    )


def _command(path, command):
    yield path
    for option in command.params:
        if isinstance(option, click.Option):
            yield from (f"{path} {flag}" for flag in (*option.opts, *option.secondary_opts))
        if option.envvar:
            yield f"{path} ${option.envvar}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _command(f"{path} {name}", command.get_command(context, name))


def _schema(path, schema):
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, part in {**schema.get("definitions", {}), **schema.get("properties", {})}.items():
        yield f"{path}/{name}"
        yield from _schema(f"{path}/{name}", part)
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
    for part in inner:
        yield from _schema(path, part) if isinstance(part, dict) else ()


def _module(module):
    for name in module.__all__:
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        yield from _callable(path, value)
        if inspect.isclass(value):
            foreign = {*dir(BaseException), *dir(Struct), *dir(str)} - set(vars(value))
            for member in set(dir(value)) - foreign:
                if not member.startswith("_"):
                    yield from _callable(f"{path}.{member}", getattr(value, member))


def _callable(path, value):
    yield path
    function = value.__init__ if inspect.isclass(value) else value
    if inspect.isfunction(function):
        for name, each in inspect.signature(function).parameters.items():
            if name != "self" and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                yield f"{path}({name})"
