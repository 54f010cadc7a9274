"""Checks skills against the Agent Skills specification: https://agentskills.io/specification"""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

_REQUIRED_FIELDS = ("name", "description")
_MAX_FIELD_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_TEXT_FIELDS = {*_MAX_FIELD_LENGTHS, "license", "allowed-tools"}
_MAX_LINES = 500


def check_skill(skill_directory: Path) -> Iterator[str]:
    if not (skill_directory / "SKILL.md").is_file():
        yield "the file is missing"
        return
    text = (skill_directory / "SKILL.md").read_text(encoding="utf-8")
    match = re.match(r"---\n(.*?\n)---\n(.*)", text, re.DOTALL)
    try:
        fields = yaml.safe_load(match[1]) if match else None
    except yaml.YAMLError as error:
        yield f"the frontmatter is not valid YAML: {' '.join(str(error).split())}"
        return
    if not match or not isinstance(fields, dict):
        yield "the file must start with frontmatter that has a name and a description"
        return
    yield from (f"{field} is missing" for field in _REQUIRED_FIELDS if field not in fields)
    for field, value in fields.items():
        if problem := _find_field_error(field, value, skill_directory.name):
            yield f"{field} {problem}"
    if not match[2].strip():
        yield "there are no instructions after the frontmatter"
    if text.count("\n") > _MAX_LINES:
        yield f"the file has more than {_MAX_LINES} lines; move detail to references/"


def _find_field_error(field: str, value: object, directory_name: str) -> str | None:
    if field == "metadata":
        if isinstance(value, dict) and all(
            isinstance(item, str) for item in (*value, *value.values())
        ):
            return None
        return "must map strings to strings"
    if field not in _TEXT_FIELDS:
        return "is not a field of the specification"
    if not isinstance(value, str) or not value.strip():
        return "must be a non-empty string"
    if field in _MAX_FIELD_LENGTHS and len(value) > _MAX_FIELD_LENGTHS[field]:
        return f"is longer than {_MAX_FIELD_LENGTHS[field]} characters"
    if field == "name" and not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", value):
        return "must be lower-case letters and digits, with single hyphens between them"
    if field == "name" and value != directory_name:
        return f"is {value}; it must equal the directory name, {directory_name}"
    return None
