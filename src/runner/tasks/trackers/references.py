"""Reads, and removes, the ways in which people refer to issues and pull requests."""

import re
from collections.abc import Callable, Iterable

ISSUE_ADDRESS = r"https?://[^\s/]+/(?P<project>[\w./-]+?)(?:/-)?/(?:issues|work_items)/(?P<number>\d+)[\w#-]*"
NUMBER = r"(?:[\w.-]{1,100}+(?:/[\w.-]{1,100}+){1,5})?#[1-9]\d*|gh-\d+|issue ?#?\d+|[{:]issue[}:]`\d+`"
NOT_PROJECTS = "UTF|UCS|SHA|ISO|RFC|PEP|CVE|CWE|GHSA|GH|IEEE|ECMA|AES|RSA|CRC|TLS|HTTP|GPL|BSD|JDK|JSR|JEP|CP|UTC|GMT"
TICKET = rf"(?-i:(?!(?:{NOT_PROJECTS})-)[A-Z][A-Z0-9_]+-[1-9]\d*)(?![\w]|\.\d)"
ISSUE = re.compile(rf"(?i)(?<![\w&/])(?:{ISSUE_ADDRESS}|(?:{NUMBER})(?!\w))")
ANY_ADDRESS = r"https?://\S{1,200}/(?:issues|work_items|pull|merge_requests|discussions|browse|commit)/[\w#/-]+"
ANY = (
    rf"(?<![\w&/\"'`=])(?>\[[^\]\n]{{0,80}}\]\({ANY_ADDRESS}\)|<?{ANY_ADDRESS}>?|[{{:](?:pr|pull)[}}:]`+\d+`+|"
    rf"(?:(?:pr|pull request|issue) )?(?:{NUMBER}|[\w-]{{1,40}}#\d+|pr ?#?\d+|![1-9]\d*)(?!\w))"
)
CLOSES = r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
RELATES = r"\b(?:refs?|references?|see(?: also)?|relate[sd](?: to)?|part of|follow.?up (?:to|of|on)|cf\.?)"
AND = r"(?:,? and |, ?| & | )"
LISTED = rf"(?>{ANY}(?:{AND}{ANY}){{0,50}})"


def closed_by(text: str) -> list[str]:
    """Issues after a closing keyword, as in `Fixes #1, #2 and owner/name#3`."""
    lists = re.findall(rf"(?i){CLOSES}(?: for)?:? +({LISTED})", text)
    return _unique(key for listed in lists for key in mentioned(listed))


def mentioned(text: str) -> list[str]:
    return _unique(_key(found) for found in ISSUE.finditer(text))


def named(text: str) -> list[str]:
    """Issues that a subject or a changelog entry names as its own, rather than as merely related."""
    return mentioned(re.sub(rf"(?i){RELATES}:? +{LISTED}", "", text))


def tickets(text: str) -> list[str]:
    unrelated = re.sub(rf"(?i)(?!refs?\b){RELATES}:? +{TICKET}", "", text)  # `Refs: KEY-1` is how tickets are cited
    return _unique(re.findall(rf"(?<![^\W_]){TICKET}", unrelated))


def pull_requests(message: str) -> list[str]:
    """Those that a host names in the message of its merge or squash."""
    found = re.findall(r"\A.*(?:pull request #|\(#(?=\d+\)\s*$)|Merged PR )(\d+)", message, re.M)
    return [f"#{number}" for number in found] + re.findall(r"(?m)^See merge request \S*(!\d+)", message)


def without_references(text: str) -> str:
    """They mean nothing to an agent without the tracker, except as a cue to recall the fix."""
    cited = rf"(?>(?:{ANY}|{TICKET})(?:{AND}(?:{ANY}|{TICKET})){{0,50}})"
    verb = rf"(?:(?:this )?(?:{CLOSES}|{RELATES})(?: for)?:? +)"
    for pattern, replacement in (
        (rf" ?[(\[]{verb}?{LISTED}[)\]](?!\()", ""),
        (rf"^[ \t]*+[-*]? ?(?>(?:{verb}?{cited}[.,;]? *)+)$\n?", ""),
        (rf"(?:,|(?<=[.;])) ++{verb}{cited}\.?(?=[ \t]*$)", ""),
        (rf"(?<=[.!?)]) +{LISTED}[ \t]*$", ""),
        (rf"^{verb}?{LISTED} ?[-:,.]? +|\A\[{TICKET}\]:? *|\A{TICKET}: *", ""),
        (rf"(?<! for)(?<! in)(?<! by)(?<! of)(?<! to) {LISTED}[ \t]*$", ""),
        (LISTED, "[…]"),
    ):
        text = re.sub(rf"(?im)(?P<code>^```(?s:.*?)^```)|{pattern}", _unless_code(replacement), text)
    return text.strip()


def _unless_code(replacement: str) -> Callable[[re.Match[str]], str]:
    return lambda found: found["code"] or replacement


def _key(found: re.Match[str]) -> str:
    if found["number"]:
        return f"{found['project']}#{found['number']}"
    project = found[0].rpartition("#")[0] if "/" in found[0] else ""
    return f"{project}#{re.findall(r'[0-9]+', found[0])[-1]}"


def _unique(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(keys))
