"""The languages that the audit reads, by file suffix."""

import re
from typing import Literal, NamedTuple

from runner.toolchains.syntax import Grammar

SLASH_COMMENT = r"//[^\n]*|/\*.*?\*/"
HASH_COMMENT = r"(?<!\S)#[^\n]*"
DOUBLE_QUOTED = r'"(?:\\.|[^"\\\n])*"'
SINGLE_QUOTED = r"'(?:\\.|[^'\\\n])*'"
TRIPLE_QUOTED = r'"""(?:\\.|[^\\])*?"""' + r"|'''(?:\\.|[^\\])*?'''"
CHARACTER = r"'(?:\\[^'\n]{0,8}'?|[^'\\\n])'"


class Language(NamedTuple):
    """How a kind of file is read: with a grammar or, failing that, by patterns."""

    family: Literal["python", "javascript", "go", "rust", "java", "script"]  # whose rules for names it follows
    grammar: Grammar | None = None
    non_code: re.Pattern[str] | None = None  # finds comments and strings where there is no grammar
    in_script_tags: bool = False


def _non_code(comment: str, *strings: str) -> re.Pattern[str]:
    return re.compile("|".join([f"(?P<comment>{comment})", *strings]), re.DOTALL)


SUFFIXES = {
    ".py .pyi .pyx": Language("python", "python"),
    ".js .jsx .mjs .cjs": Language("javascript", "javascript"),
    ".ts .mts .cts": Language("javascript", "typescript"),
    ".tsx": Language("javascript", "tsx"),
    ".vue .svelte": Language("javascript", "typescript", in_script_tags=True),
    ".go": Language("go", "go"),
    ".rs": Language("rust", "rust"),
    ".java": Language("java", "java"),
    ".kt .scala .groovy .cs .c .h .cc .cpp .hpp .swift": Language(
        "java", non_code=_non_code(SLASH_COMMENT, TRIPLE_QUOTED, DOUBLE_QUOTED, CHARACTER)
    ),
    ".php": Language("javascript", non_code=_non_code(SLASH_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED)),
    ".rb .sh .ex .exs": Language("script", non_code=_non_code(HASH_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED)),
}
LANGUAGES = {suffix: language for suffixes, language in SUFFIXES.items() for suffix in suffixes.split()}
