"""The text under each option in its class's source, for the reference and the JSON Schema.

Pydantic can read these itself, but only as each class is defined, which would cost every command a
third as long again as its imports.
"""

import ast
import inspect
from functools import cache
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from graphfmri.options import Options


def option_texts(options: type[BaseModel]) -> dict[str, str]:
    """Return the text of each option that has one, from the last class that declares the option."""
    texts: dict[str, str | None] = {}
    for ancestor in reversed(options.__mro__):
        if issubclass(ancestor, Options):
            texts |= _declared_texts(ancestor)
    return {name: text for name, text in texts.items() if text and name in options.model_fields}


def schema_with_texts(options: type[BaseModel]) -> JsonSchemaValue:
    """Return the JSON Schema of a class of options, with each text as a `description`."""
    return options.model_json_schema(schema_generator=_SchemaWithTexts)


class _SchemaWithTexts(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> JsonSchemaValue:
        json_schema = super().model_schema(schema)
        for name, text in option_texts(schema["cls"]).items():
            json_schema["properties"][name]["description"] = text
        return json_schema


@cache
def _declared_texts(options: type[BaseModel]) -> dict[str, str | None]:
    """Return the string that follows each annotated name in the class's own body, or None."""
    (definition,) = ast.parse(inspect.getsource(options)).body
    assert isinstance(definition, ast.ClassDef)
    texts: dict[str, str | None] = {}
    for statement, following in zip_longest(definition.body, definition.body[1:]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(name)), _:
                texts[name] = None
    return texts
