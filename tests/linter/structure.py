"""Which folder may use what, as in docs/architecture.md, and which headers are installed."""

import re
from collections.abc import Iterator
from pathlib import Path

from .project import Project, code_of, outside_includes, text_of

PIPELINE = ["core/model", "core/storage", "core/steps", "core/formats", "core/state", "core/plan"]
PIPELINE += ["core/families", "core/run"]
LIBRARY = [*PIPELINE, "core/inspect", "core/view", "core/session", "core/demo"]
# The folders that each may include from, beside itself.
MAY_USE = {
    "core/model": [],
    "core/storage": ["core/model"],
    "core/steps": ["core/model", "core/storage"],
    "core/formats": ["core/model", "core/storage", "core/steps"],
    "core/state": ["core/model"],
    "core/plan": ["core/model", "core/state"],
    "core/families": ["core/model", "core/storage", "core/steps", "core/formats", "core/plan"],
    "core/run": PIPELINE,
    "core/demo": PIPELINE,
    "core/inspect": PIPELINE,
    "core/view": [*PIPELINE, "core/inspect"],
    "core/session": [*PIPELINE, "core/inspect", "core/view"],
    "core/shardscope.hpp": [*PIPELINE, "core/inspect"],
    "core/cli": LIBRARY,
    "core/python": LIBRARY,
    "gui/desktop": LIBRARY,
    "gui/web": [*LIBRARY, "core/cli"],
    "gui/app": [*LIBRARY, "core/cli", "gui/desktop", "gui/web"],
}
# The subfolders of core/formats that formats are built from. All others but `discover` hold one format each.
FORMAT_PARTS = "chunks|codecs|joining|kit"
ONE_FORMAT = rf"core/formats/(?!(?:{FORMAT_PARTS}|discover)/)\w+/"
# Includes that MAY_USE would allow: the start of the including file's path, that of the header's, and the reason.
BARRED = [
    (r"(?!core/formats/)", ONE_FORMAT, "only core/formats may use the folder of one format"),
    (rf"core/formats/({FORMAT_PARTS})/", ONE_FORMAT, "what formats share may not depend on one of them"),
    (r"core/plan/check/", r"core/plan/lower/", "the checker must be independent of the lowering that it checks"),
    (r"core/run/engine/", r"core/run/(?!engine/)\w+/", "the engine may not depend on the jobs that use it"),
    (r"gui/desktop/base/", r"gui/desktop/(?!base/)", "the window's base may not depend on its pages"),
]
# Outside headers, and the only folders that may include them.
CONFINED = {r"Q\w+": ["gui/desktop", "gui/app"], r"hdf5\.h": ["core/formats"], r"microhttpd\.h": ["gui/web"]}
MAY_NAME_FILESYSTEM = ("core/storage/", "core/cli/", "core/python/", "gui/", "tests/")
PUBLIC_HEADERS = "packaging/public-headers.txt"


def part_of(name: str) -> str:
    return "/".join(name.split("/")[:2])


def direction_faults(project: Project, files: list[Path]) -> Iterator[str]:
    for file in files:
        name = project.name(file)
        part = part_of(name)
        if not name.startswith(("core/", "gui/")):
            continue
        if part not in MAY_USE:
            yield f"{name}: {part} has no row in MAY_USE of tests/linter/structure.py"
            continue
        for header in map(project.name, project.includes(file)):
            if part_of(header) not in (part, *MAY_USE[part]):
                yield f"{name}: includes {header}, but {part} may not use {part_of(header)}"
            for user, used, reason in BARRED:
                if re.match(user, name) and re.match(used, header):
                    yield f"{name}: includes {header}, but {reason}"
        for header in outside_includes(file):
            for pattern, parts in CONFINED.items():
                if re.fullmatch(pattern, header) and part not in parts:
                    yield f"{name}: includes <{header}>, which is only for {' and '.join(parts)}"


def public_headers(project: Project) -> set[str]:
    return set(re.findall(r"^[^#\n].*", text_of(project.root / PUBLIC_HEADERS), re.MULTILINE))


def filesystem_faults(project: Project, files: list[Path]) -> Iterator[str]:
    """Released signatures take paths, so an installed header and the source of the same name may use them."""
    public = public_headers(project)
    for file in files:
        name = project.name(file)
        if name.startswith(MAY_NAME_FILESYSTEM) or project.name(file.with_suffix(".hpp")) in public:
            continue
        # An alias made in one source is visible in the rest of its batch.
        if use := re.search(r"\b(filesystem|fs)\s*::|::\s*filesystem\b|<filesystem>", code_of(file)):
            line = code_of(file).count("\n", 0, use.start()) + 1
            yield f"{name}:{line}: names std::filesystem; use the Location and Store of core/storage"


def public_header_faults(project: Project) -> Iterator[str]:
    listed = public_headers(project)
    included = set(map(project.name, project.with_includes(project.root / "core" / "shardscope.hpp")))
    for header in sorted(included - listed):
        yield f"{header}: core/shardscope.hpp includes it, but it is not installed: {PUBLIC_HEADERS} lacks it"
    for header in sorted(listed - included):
        yield f"{header}: {PUBLIC_HEADERS} lists it, but core/shardscope.hpp does not include it"
