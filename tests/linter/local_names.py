"""Names in anonymous namespaces and static names must differ within a folder, whose sources are compiled as one file.

The compiler alone would not do: it takes two such functions for overloads, and may then call the wrong one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .project import Project, code_of

# The innermost brackets of each kind, and what stands for them while those around them are removed.
BRACKETS = [(r"\[\[[^][]*\]\]", " "), (r"\([^()]*\)", "@"), (r"<[^<>=]*>", " ")]
# The last alternative is the rest of a declaration after its braces, as in `std::size_t{1} << 20`.
NOTHING_NEW = re.compile(r"\boperator\b|^(namespace\b|using\b[^=]*$|static_assert\b|template\s*<>|[^\w[])")


def declarations(code: str) -> Iterator[tuple[str, bool]]:
    """Each declaration at namespace scope, up to its first brace, and whether an anonymous namespace holds it."""
    code = re.sub(r"^\s*#(?:.*\\\n)*.*", "", code, flags=re.MULTILINE)
    anonymous: list[bool] = []
    head, depth = "", 0
    for token in re.findall(r"[{};]|[^{};]+", code):
        if depth > 0:
            depth += (token == "{") - (token == "}")
        elif token == "{" and head.count("(") > head.count(")"):
            depth = 1  # In a default argument.
        elif token == "{" and re.match(r"\s*(inline\s+)?namespace\b|\s*extern\s*$", head):
            anonymous.append(head.split()[-1] == "namespace")
            head = ""
        elif token == "}":
            anonymous.pop()
            head = ""
        elif token in ("{", ";"):
            yield head.strip(), any(anonymous)
            head, depth = "", int(token == "{")
        else:
            head += token


def declared_name(head: str) -> str | None:
    """The new name that a declaration brings in. Operators, members and names from elsewhere are not new."""
    if NOTHING_NEW.search(head):
        return None
    head = re.sub(r"^template\s*<[^<>]*>", "", head)
    for pattern, replacement in BRACKETS:
        count = 1
        while count:
            head, count = re.subn(pattern, replacement, head)
    head = re.sub(r"\b(decltype|alignas|__attribute__|requires)\s*@|\bfinal\b", " ", head)
    before_body = re.split(r"[@=[]|(?<!:):(?!:)", head)[0]
    # A lone word is a macro.
    name = re.search(r"\S[\s*&]+(\w+)\s*$", before_body)
    return name[1] if name else None


def local_names(file: Path) -> dict[str, str]:
    """Each file-local name with its declaration."""
    heads = (head for head, hidden in declarations(code_of(file)) if hidden or re.match(r"[^(=]*\bstatic\s", head))
    return {name: head for head in heads if (name := declared_name(head))}


def clash_faults(project: Project, files: list[Path]) -> Iterator[str]:
    for folder in sorted({file.parent for file in files}):
        owners: dict[str, dict[str, str]] = defaultdict(dict)
        for source in sorted(folder.glob("*.cpp")):
            # A folder may hold several programs, which are never compiled together.
            if not re.search(r"^int main\(", code_of(source), re.MULTILINE):
                for name, head in local_names(source).items():
                    # The same alias may be repeated, since it means the same.
                    meaning = head if head.startswith("using ") else source.name
                    owners[name].setdefault(meaning, source.name)
        for name, sources in sorted(owners.items()):
            if len(sources) > 1:
                yield f"{project.name(folder)}: the file-local name '{name}' is in {' and '.join(sources.values())}"
