"""The JSON Schema of one config file, for editors. The file may be a base, or have one, so a table may lack any key."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evalsteps.config.files import EXTENDS
from evalsteps.config.sections import Config

# A table in a list is never merged with another, so it must be whole.
_WHOLE = ("Gate", "Baseline", "Offer", "Scenario")
_OF_EXTENDS = "A config to start from. Tables merge key by key, and lists of tables add up."


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_OfToml)
    schema["definitions"] = schema.pop("$defs")
    extends = {"type": "string", "minLength": 1, "description": _OF_EXTENDS}
    schema["properties"] = {EXTENDS: extends, **schema["properties"]}
    del schema["properties"]["name"]["default"]  # in a file it is the stem
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "title": "An evalsteps config"}


class _OfToml(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """TOML has no null."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        table, section = super().model_schema(schema), schema["cls"]
        table.pop("description", None)  # a docstring, which is for programmers
        if section.__name__ not in _WHOLE:
            table.pop("required", None)
        for setting in table["properties"].values():
            if setting.get("default") in (None, []):
                setting.pop("default", None)
        return table
