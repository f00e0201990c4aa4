"""The text after `key=`.

Hydra's parser reads quotes, escapes and functions. It refuses much that people type, such as `[ruff>=0.5]` and accents,
and reads 4.10 as 4.1. So lists and tables are split here, and whatever Hydra cannot read stays text, as typed.
"""

import random
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from hydra.core.override_parser import types as grammar
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from runner.config.loading.overrides import ConfigOverride
from runner.errors import SetupError

MOST_RUNS = 256
QUOTED = r""""[^"]*"|'[^']*'"""
QUOTED_WITH_ESCAPES = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")(?=\s*(?:[,\]}]|$))"""
# A quote opens a string only at the start of an item, so that `it's` is a word.
STRING_OR_DELIMITER = re.compile(rf"(?:^|(?<=[\[{{,:\s]))(?:{QUOTED_WITH_ESCAPES}|{QUOTED})|\\?[\[\]{{}},]")
TABLE_ENTRY = re.compile(rf"(?P<name>{QUOTED}|[^:=]+)\s*[:=]\s*(?P<value>.*)", re.DOTALL)
FUNCTION_CALL = re.compile(r"(choice|range|interval|glob|sort|shuffle|tag|int|float|str|bool)\s*\(.*\)", re.DOTALL)
STRING_RANGE_OR_NUMBER = re.compile(rf"{QUOTED}|range\s*\(.*?\)|(?<=[(,\[])\s*(?P<number>[\d.][\d._eE]*)\s*(?=[,)\]])")
ESCAPE_IN_A_PATTERN = re.compile(r"\\[][(){}\\]")


def _parse(text: str) -> grammar.Override:
    with warnings.catch_warnings(action="ignore"):  # it warns of ambiguous white space
        return OverridesParser.create().parse_override(f"key={text}")


def quote(text: str) -> str:
    return grammar.QuotedString(text, grammar.Quote.single).with_quotes()


def unquote(text: str) -> str:
    """The text inside a pair of quotes. Any other text is returned as it is."""
    if not text.startswith(("'", '"')):
        return text
    with suppress(HydraException):
        if isinstance(value := _parse(text).value(), str):
            return value
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def unescape(text: str) -> str:
    r"""As `unquote`, and `a\,b` is `a,b`."""
    if "\\" in text:
        with suppress(HydraException):
            if isinstance(value := _parse(text).value(), str):
                return value
    return unquote(text)


def split_commas(text: str) -> list[str]:
    """Split at the commas that are not in brackets, in quotes or escaped."""
    parts = []
    depth = start = 0
    for token in STRING_OR_DELIMITER.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == "," and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def parse_nested(text: str) -> Any:
    """`[a,b]` and `{key:value}`, nested at will, with every value kept as text."""
    if text.startswith("[") and text.endswith("]"):
        return [parse_nested(item) for item in split_commas(text[1:-1]) if item]
    if text.startswith("{") and text.endswith("}"):
        table = {}
        for item in filter(None, split_commas(text[1:-1])):
            entry = TABLE_ENTRY.fullmatch(item)
            if not entry:
                raise SetupError(f"{text} should look like {{key:value,key:value}}.")
            table[unquote(entry["name"].strip())] = parse_nested(entry["value"])
        return table
    if ESCAPE_IN_A_PATTERN.search(text):  # as in `app/\[id\]/`, where the backslashes are .gitignore's
        return unquote(text)
    return unescape(text)


def _quote_if_respelled(match: re.Match[str]) -> str:
    """Keep 4.10 and the hash 1234e56 from being read as numbers."""
    number = match["number"]
    if number is None or _parse(number).get_value_element_as_str() == number:
        return match[0]
    return quote(number)


def _call(text: str) -> grammar.Override:
    return _parse(STRING_RANGE_OR_NUMBER.sub(_quote_if_respelled, text))


def evaluate(override: ConfigOverride) -> str:
    """The override's text, or the result if it is a call such as `int(2.5)`."""
    if not FUNCTION_CALL.fullmatch(override.text):
        return override.text
    try:
        call = _call(override.text)
    except HydraException:
        return override.text
    if call.is_sweep_override():
        raise SetupError(f"{override} is a sweep: add -m. If it is meant as text, put quotes around it.")
    return call.get_value_element_as_str()


def sweep_values(override: ConfigOverride, options: Sequence[str]) -> list[str]:
    """The texts that an override sweeps over, or none if it is one value. `options` are its group's files."""
    if not FUNCTION_CALL.fullmatch(override.text):
        values = split_commas(override.text)
        return values if len(values) > 1 else []
    state = random.getstate()
    random.seed(override.text)  # a resumed sweep must shuffle as it did before
    try:
        return _expand(override, _call(override.text), options)
    except HydraException as error:
        raise SetupError(f"{override}: {error}. Put quotes around text that Hydra's grammar refuses.") from None
    except (ValueError, ArithmeticError) as error:
        raise SetupError(f"{override}: {error}.") from None
    finally:
        random.setstate(state)


def _expand(override: ConfigOverride, call: grammar.Override, options: Sequence[str]) -> list[str]:
    if not call.is_sweep_override():
        return []
    if call.is_interval_sweep():
        raise SetupError(f"{override}: interval() needs a sweeper plug-in. Use range() or choice().")
    glob: object = call.value()
    if not isinstance(glob, grammar.Glob):
        values = list(islice(call.sweep_string_iterator(), MOST_RUNS + 1))
    elif options:
        values = glob.filter(sorted(options))
    else:
        raise SetupError(f"{override}: glob() chooses among files, and there are none in conf/{override.key}/.")
    if not values:
        raise SetupError(f"{override} gives no values to sweep over.")
    return values
