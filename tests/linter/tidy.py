"""clang-tidy over the build's batches, and a check that each source of a batch also compiles alone.

Most of clang-tidy's time goes on headers, which a batch parses once. Some checks look only at the main file, so it
is given the batch's sources joined into one file, and its findings are traced back to them.
"""

import bisect
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .project import Project, code_of, outside_includes, text_of
from .tools import BUILD, CACHE, ROOT, complaints, digest, environment, require

CLANG = "clang++-22"
CLANG_TIDY = "clang-tidy-22"
# A macro makes readability-duplicate-include forget the includes before it.
BETWEEN_SOURCES = "#define SHARDSCOPE_NEXT_SOURCE\n#undef SHARDSCOPE_NEXT_SOURCE\n"


@dataclass(frozen=True)
class Batch:
    sources: tuple[Path, ...]
    flags: tuple[str, ...]

    def each_alone(self) -> list["Batch"]:
        return [Batch((source,), self.flags) for source in self.sources]


def batches_of_build(project: Project) -> list[Batch]:
    """Configures a build of its own, so that it can run beside any other."""
    parts = (f"-DSHARDSCOPE_{part}=ON" for part in ("TESTS", "QT", "PYTHON"))
    require("cmake", "--preset", "release", "-B", BUILD, *parts, f"-DPython_EXECUTABLE={environment('python')}")
    batches = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text(encoding="utf-8")):
        file = Path(entry["file"]).resolve()
        sources = project.includes(file) if file.parent.name == "Unity" else [file]
        ours = tuple(source for source in sources if source.is_relative_to(ROOT) and not source.is_relative_to(BUILD))
        # The flags are g++'s, and warnings are the build's to judge.
        flags = [flag for flag in shlex.split(entry["command"].rpartition(" -o ")[0])[1:] if not flag.startswith("-W")]
        if ours:
            batches.append(Batch(ours, (*flags, "-w")))
    return batches


def sources_covering(project: Project, files: list[Path], compiled: list[Path]) -> list[Path]:
    """The sources among `files`, and one more for each header that none of them includes."""
    sources = [file for file in files if file in compiled]
    covered = project.with_includes(*sources)
    for file in files:
        if file not in covered:
            users = [source for source in compiled if file in project.with_includes(source)]
            if not users:
                sys.exit(f"lint: nothing in the build compiles {file}, so clang-tidy cannot check it")
            sources.append(file.with_suffix(".cpp") if file.with_suffix(".cpp") in users else users[0])
            covered |= project.with_includes(sources[-1])
    return sources


def without_using_declarations(batch: Batch) -> list[Batch]:
    """Sets apart each source with a `using a::b;`, which would count as used if any later source named a::b."""
    apart = [one for one in batch.each_alone() if re.search(r"^using [\w:]+;", code_of(one.sources[0]), re.MULTILINE)]
    rest = tuple(one.sources[0] for one in batch.each_alone() if one not in apart)
    return [*apart, Batch(rest, batch.flags)] if rest else apart


def tidy(batch: Batch, scratch: Path) -> str:
    """What clang-tidy finds, at the lines of the sources themselves."""
    command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    if len(batch.sources) == 1:
        return complaints(*command, batch.sources[0], "--", *batch.flags)

    text, lines_before = "", []
    for source in batch.sources:
        lines_before.append(text.count("\n"))
        text += f"{text_of(source)}\n{BETWEEN_SOURCES}"
    joined = scratch / f"{digest(*map(str, batch.sources))[:16]}.cpp"
    joined.write_text(text, encoding="utf-8")

    def original_place(match: re.Match[str]) -> str:
        index = bisect.bisect_left(lines_before, int(match[1])) - 1
        return f"{batch.sources[index]}:{int(match[1]) - lines_before[index]}"

    output = complaints(*command, joined, "--", *batch.flags)
    joined.unlink()
    return re.sub(rf"{re.escape(str(joined))}:(\d+)", original_place, output)


def precompile(project: Project, batches: list[Batch], scratch: Path) -> Path:
    """Precompiles the outside headers of batches that have the same flags, which halves the time of compile_alone."""
    files = project.with_includes(*(source for batch in batches for source in batch.sources))
    names = sorted({name for file in files for name in outside_includes(file)})
    header = scratch / f"{digest(*batches[0].flags)[:16]}.hpp"
    header.write_text("".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in names))
    require(CLANG, *batches[0].flags, "-fpch-instantiate-templates", header, "-o", header.with_suffix(".pch"))
    return header.with_suffix(".pch")


def compile_alone(batch: Batch, precompiled: Path) -> str:
    """Finds a source that relies on another of its batch for a header of ours, or for a file-local name."""
    command = [CLANG, *batch.flags, "-fsyntax-only", "-include-pch", str(precompiled)]
    return "\n".join(filter(None, (complaints(*command, source) for source in batch.sources[1:])))


def tidy_faults(project: Project, files: list[Path], whole: bool, jobs: int) -> Iterator[str]:
    """Checks every batch if `whole`, and otherwise the sources that cover `files`, one by one."""
    built = batches_of_build(project)
    alone = {one.sources[0]: one for batch in built for one in batch.each_alone()}
    sources = sources_covering(project, files, sorted(alone))
    if whole:
        batches = [part for batch in built for part in without_using_declarations(batch)]
    else:
        batches = [alone[source] for source in sources]

    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    setup = digest(*re.findall(r"version \S+", version), text_of(ROOT / ".clang-tidy"), text_of(Path(__file__)))
    (CACHE / "tidy").mkdir(parents=True, exist_ok=True)

    def stamp(batch: Batch) -> Path:
        flags = " ".join(batch.flags).replace(str(ROOT), "")
        return CACHE / "tidy" / digest(setup, flags, *map(text_of, sorted(project.with_includes(*batch.sources))))

    # The largest go first, so that no core is left idle at the end.
    stale = sorted((batch for batch in batches if not stamp(batch).exists()), key=lambda batch: -len(batch.sources))
    print(f"clang-tidy: {len(stale)} to check, {len(batches) - len(stale)} known to be clean", flush=True)

    # A source that includes moc's output parses only once that has been generated.
    with_moc = (batch for batch in stale if any('.moc"' in text_of(source) for source in batch.sources))
    moc_flags = " ".join(flag for batch in with_moc for flag in batch.flags)
    if moc_targets := sorted(set(re.findall(r"(\w+_autogen)/include", moc_flags))):
        require("cmake", "--build", BUILD, "--parallel", str(jobs), "--target", *moc_targets)

    joined = [batch for batch in stale if len(batch.sources) > 1]
    by_flags = {batch.flags: [other for other in joined if other.flags == batch.flags] for batch in joined}
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, ThreadPoolExecutor(jobs) as pool:
        scratch = Path(folder)
        headers = pool.map(lambda alike: precompile(project, alike, scratch), by_flags.values())
        precompiled = dict(zip(by_flags, headers, strict=True))

        def check(batch: Batch) -> str:
            output = tidy(batch, scratch)
            if not output and batch in joined:
                output = compile_alone(batch, precompiled[batch.flags])
            if not output:
                stamp(batch).touch()
            return output

        yield from pool.map(check, stale)
