"""A study as typed: its values, their locations, and the mistakes found in it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import yaml

from coverlab.core import caps
from coverlab.core.options import as_number, spell
from coverlab.errors import InputError

Where = tuple[str | int, ...]  # the keys and list positions that lead to a value

_MAX_MISTAKES_SHOWN = 50
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0]")
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map"}


def one_line(value: Any) -> str:
    """Return a title or label as text, with no line breaks or control characters."""
    return " ".join(_CONTROLS.sub(" ", spell(value)).split())


@dataclass
class Draft:
    data: Any
    path: Path | None = None
    lines: dict[Where, int] = field(default_factory=dict)
    texts: dict[Where, str] = field(default_factory=dict)  # scalars as typed
    objects: dict[Where, str] = field(default_factory=dict)  # the type of each Python object
    mistakes: dict[tuple[int, str], None] = field(default_factory=dict)
    faulty: set[Where] = field(default_factory=set)  # the top-level keys with mistakes

    @property
    def folder(self) -> Path:
        """The folder that the study's paths are relative to."""
        return self.path.parent if self.path else Path()

    def complain(self, where: Where, message: str, line: int | None = None) -> None:
        known = (
            self.lines[where[:i]] for i in range(len(where), -1, -1) if where[:i] in self.lines
        )
        line = line or next(known, 0)
        self.faulty.add(where[:1])
        place = f"{self.path}:{line or 1}: " if self.path else ""
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in where)
        self.mistakes[line, f"{place}{steps[1:]}{': ' if steps else ''}{message}"] = None

    def raise_mistakes(self) -> None:
        """Raise all the mistakes found so far as one error, in the order of their lines."""
        if not self.mistakes:
            return
        ordered = [text for _, text in sorted(self.mistakes, key=lambda mistake: mistake[0])]
        more = len(ordered) - _MAX_MISTAKES_SHOWN
        rest = [f"... and {more:,} more."] if more > 0 else []
        raise InputError("\n".join(ordered[:_MAX_MISTAKES_SHOWN] + rest))


def read_draft(path: Path) -> Draft:
    try:
        with path.open("rb") as file:
            content = file.read(caps.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the study file: {error.strerror}.") from None
    draft = Draft(None, path)
    if len(content) > caps.FILE_BYTES:
        _abort(draft, 1, f"a study file may have at most {caps.FILE_BYTES:,} bytes.")
    try:
        _check_nesting(content, draft)
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        _abort(draft, line, f"this is not plain text ({error.reason}). Save the file as UTF-8.")
    except yaml.MarkedYAMLError as error:
        _abort(draft, *_explain(error))
    draft.data = _Reader(draft).value(root, ()) if root else None
    return draft


def _abort(draft: Draft, line: int, message: str) -> NoReturn:
    draft.complain((), message, line)
    draft.raise_mistakes()
    raise AssertionError


def _explain(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    problem, context = error.problem or "", error.context or ""
    unclosed = "flow" in context or "quoted" in context or "simple key" in context
    mark = error.context_mark if unclosed else error.problem_mark
    if "\\t" in problem:
        fix = "Use spaces, not tabs."
    elif "single document" in context:
        fix = "A file may contain only one study: remove the `---`."
    elif "flow" in context or "quoted" in context:
        fix = "Close the bracket or quote that opens here, and put commas between its items."
    else:
        fix = "Check the indentation, write `key: value`, and quote text that contains a colon."
    cause = " ".join(filter(None, [context, problem]))
    return mark.line + 1 if mark else 1, f"not valid YAML: {cause}. {fix}"


def _check_nesting(content: bytes, draft: Draft) -> None:
    """Check the depth on the parser's events, before any recursive code reads the file."""
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > caps.NESTING:
            message = f"values may be nested at most {caps.NESTING} levels deep."
            _abort(draft, event.start_mark.line + 1 if event.start_mark else 1, message)


def _is_a_name(where: Where) -> bool:
    return where[-2:-1] == ("names",) and str(where[0]).lower() in ("tables", "figures")


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._count = 0

    def value(self, node: yaml.Node, where: Where, depth: int = 0) -> Any:
        self._visit(node, depth)
        self._draft.lines.setdefault(where, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*where, i), depth + 1) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            pairs = self._pairs(node, where, depth)
            for name, (key, _) in pairs.items():
                self._draft.lines[*where, name] = key.start_mark.line + 1
            return {k: self.value(item, (*where, k), depth + 1) for k, (_, item) in pairs.items()}
        # JSON writes a character such as an emoji as two escapes.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        self._draft.texts[where] = node.value
        if node.tag == f"{_TAG}null":
            return None
        if where and (str(where[-1]).lower() in ("title", "label") or _is_a_name(where)):
            return node.value  # keep as typed: 1.10 must not become 1.1, nor `no` false
        if node.tag == f"{_TAG}bool":
            return node.value.lower() in ("true", "yes", "on")
        return node.value if getattr(node, "style", None) else as_number(node.value)

    def _visit(self, node: yaml.Node, depth: int) -> None:
        self._count += 1
        line = node.start_mark.line + 1
        if depth > caps.NESTING:
            _abort(
                self._draft, line, f"aliases may nest values at most {caps.NESTING} levels deep."
            )
        if self._count > caps.EXPANDED_VALUES:
            message = (
                f"a study may have at most {caps.EXPANDED_VALUES:,} values after its aliases are "
                "expanded."
            )
            _abort(self._draft, line, message)
        if node.tag.removeprefix(_TAG) not in _PLAIN_TAGS:
            _abort(
                self._draft,
                line,
                f"a study may contain only plain values. Remove the tag {node.tag}.",
            )

    def _pairs(
        self, node: yaml.MappingNode, where: Where, depth: int
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Return a mapping's entries. Its own keys override merged ones, and may not repeat."""
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, item in node.value:
            self._visit(key, depth)
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self._draft.complain(where, "a key must be a name, not a list or mapping.", line)
            elif key.tag == f"{_TAG}merge":
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if not isinstance(source, yaml.MappingNode):
                        _abort(self._draft, line, "`<<` can merge only mappings.")
                    self._visit(source, depth + 1)
                    inherited = self._pairs(source, where, depth + 1)
                    merged |= {k: v for k, v in inherited.items() if k not in merged}
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                message = f'duplicate key "{key.value}", also on line {first}. Keep one of them.'
                self._draft.complain(where, message, line)
            else:
                own[key.value] = key, item
        return merged | own
