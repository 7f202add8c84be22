"""Each rule fires on a small project that breaks it, and on nothing else there. Run by tests/run linter."""

import tempfile
import unittest
from pathlib import Path

from .local_names import clash_faults, local_names
from .project import Project
from .structure import PUBLIC_HEADERS, direction_faults, filesystem_faults, public_header_faults, public_headers
from .tidy import Batch, compile_alone, precompile, tidy, without_using_declarations
from .tools import ROOT

RELEASED_HEADERS = {
    "core": "shardscope",
    "core/formats": "memory_source open source",
    "core/inspect": "diff difference_kernel health non_finite statistics",
    "core/model": "box checkpoint dtype error fused_rule layout merge_rule mesh value",
    "core/plan": "checker plan plan_json planner rank_view recipe suggestions",
    "core/run": "id_table_io job plan_file progress recipe_file restorer scan team",
    "core/state": "batch_sampler id_state id_table id_table_leaves loader loader_node loader_state",
}


class RuleTest(unittest.TestCase):
    def project(self, files: dict[str, str]) -> Project:
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return Project(root)


class Directions(RuleTest):
    def faults(self, user: str, used: str) -> list[str]:
        project = self.project({f"{user}/a.cpp": f'#include "{used}/b.hpp"\n', f"{used}/b.hpp": ""})
        return list(direction_faults(project, [project.root / user / "a.cpp"]))

    def test_only_one_way(self) -> None:
        for upper, lower in [
            ("core/inspect", "core/run"),
            ("core/demo", "core/run"),
            ("core/view/tree", "core/inspect"),
            ("core/session", "core/view/plan"),
            ("core/cli", "core/session"),
            ("gui/desktop", "core/demo"),
            ("core/formats/torch", "core/formats/codecs/pickle"),
            ("core/plan/lower", "core/plan/check"),
            ("core/run/write", "core/run/engine"),
            ("gui/desktop/tree", "gui/desktop/base"),
        ]:
            with self.subTest(upper=upper, lower=lower):
                self.assertEqual(self.faults(upper, lower), [])
                self.assertIn(f"{lower}/a.cpp: includes {upper}/b.hpp, but ", "".join(self.faults(lower, upper)))

    def test_a_format_is_private_to_core_formats(self) -> None:
        for user in ("core/run", "core/inspect", "core/view", "core/session", "core/cli", "core/python", "gui/web"):
            with self.subTest(user=user):
                self.assertIn("the folder of one format", "".join(self.faults(user, "core/formats/new_one")))
                self.assertEqual(self.faults(user, "core/formats/chunks") + self.faults(user, "core/formats"), [])
        for user in ("core/formats", "core/formats/discover", "core/formats/dcp", "tests/formats"):
            self.assertEqual(self.faults(user, "core/formats/new_one"), [])

    def test_a_new_folder_needs_a_row(self) -> None:
        self.assertIn("core/new has no row", "".join(self.faults("core/new", "core/model")))

    def test_qt_is_confined(self) -> None:
        project = self.project({"core/view/a.cpp": "#include <QString>\n", "gui/desktop/a.cpp": "#include <QString>\n"})
        (fault,) = direction_faults(project, project.files())
        self.assertIn("core/view/a.cpp: includes <QString>", fault)


class Filesystem(RuleTest):
    def test_where_it_may_be_named(self) -> None:
        allowed = ["core/storage/a.cpp", "core/cli/a.cpp", "gui/web/a.cpp", "core/run/job.hpp", "core/run/job.cpp"]
        files = dict.fromkeys(allowed, "std::filesystem::path path;\n") | {
            PUBLIC_HEADERS: "core/run/job.hpp\n",
            "core/run/comment.cpp": '// std::filesystem\nauto text = "std::filesystem";\n',
            "core/run/alias.cpp": "/* two\nlines */\nnamespace disk = std::filesystem;\n",
            "core/run/borrowed.cpp": "fs::path path;\n",
            "core/run/write/job.hpp": "#include <filesystem>\n",
        }
        project = self.project(files)
        places = [fault.partition(": ")[0] for fault in filesystem_faults(project, project.files())]
        self.assertEqual(places, ["core/run/alias.cpp:3", "core/run/borrowed.cpp:1", "core/run/write/job.hpp:1"])


class PublicHeaders(RuleTest):
    def test_a_list_that_differs_from_the_includes(self) -> None:
        project = self.project(
            {
                PUBLIC_HEADERS: "# A comment\ncore/shardscope.hpp\ncore/a.hpp\ncore/dropped.hpp\n",
                "core/shardscope.hpp": '#include "core/a.hpp"\n',
                "core/a.hpp": '#include "core/leaked.hpp"\n',
                "core/leaked.hpp": "",
            }
        )
        headers = [fault.partition(": ")[0] for fault in public_header_faults(project)]
        self.assertEqual(headers, ["core/leaked.hpp", "core/dropped.hpp"])

    def test_our_list_is_what_is_included(self) -> None:
        self.assertEqual(list(public_header_faults(Project(ROOT))), [])

    def test_every_released_header_is_installed(self) -> None:
        released = {f"{folder}/{stem}.hpp" for folder, stems in RELEASED_HEADERS.items() for stem in stems.split()}
        self.assertEqual(len(released), 40)
        self.assertEqual(released - public_headers(Project(ROOT)), set())


class LocalNames(RuleTest):
    def test_each_kind_of_declaration(self) -> None:
        source = """
            namespace shardscope {
            namespace {
            namespace fs = std::filesystem;
            using pickle::Node;
            using Alias = std::map<int, int>;
            constexpr int constant = int{1'000} << 2U; // int commented;
            const std::array<char, 2> braces{'{', ';'};
            const char* const text[] = {R"(} int quoted;)"};
            enum class Kind : char { Inner };
            struct Derived final : Base<int> { int member; void method(); Derived(); };
            Derived::Derived() : first{1}, second{2} {}
            void Derived::method() {}
            bool operator<(Kind, Kind);
            template <typename T, int N = 2>
            [[nodiscard]] std::function<void(T)> function(Options options = {}, int last = 0) { int local; }
            } // namespace
            static int counter;
            int exported() { static int inside; }
            }
        """
        project = self.project({"core/a.cpp": source})
        expected = {"Alias", "constant", "braces", "text", "Kind", "Derived", "function", "counter"}
        self.assertEqual(set(local_names(project.root / "core/a.cpp")), expected)

    def test_only_two_sources_of_one_folder_clash(self) -> None:
        project = self.project(
            {
                "core/run/a.cpp": "namespace { void twice(int); void twice(char); void refuse(int); }",
                "core/run/b.cpp": "static void refuse(long);",
                "core/run/c.cpp": "namespace { using Same = int; using Other = int; }",
                "core/run/d.cpp": "namespace { using Same = int; using Other = char; }",
                "core/run/write/c.cpp": "static void twice();",
            }
        )
        alias, function = clash_faults(project, project.files())
        self.assertEqual(alias, "core/run: the file-local name 'Other' is in c.cpp and d.cpp")
        self.assertEqual(function, "core/run: the file-local name 'refuse' is in a.cpp and b.cpp")


class Batches(RuleTest):
    def batch(self, *texts: str) -> tuple[Project, Batch]:
        sources = {f"core/{index}.cpp": text for index, text in enumerate(texts)}
        project = self.project(sources | {"core/n.hpp": "#pragma once\nnamespace n { struct Thing {}; }\n"})
        return project, Batch(tuple(project.root / name for name in sources), ("-std=c++20", f"-I{project.root}"))

    def findings(self, *texts: str) -> str:
        project, batch = self.batch(*(f'#include "core/n.hpp"\n{text}\n' for text in texts))
        return "".join(tidy(part, project.root) for part in without_using_declarations(batch))

    def test_sources_may_include_the_same_header(self) -> None:
        self.assertEqual(self.findings("n::Thing a;", "n::Thing b;"), "")

    def test_findings_name_the_source_and_line(self) -> None:
        found = self.findings("int* a = 0;", "\nnamespace unused = n;", '#include "core/n.hpp"')
        self.assertRegex(found, r"core/0\.cpp:2:.*modernize-use-nullptr")
        self.assertRegex(found, r"core/1\.cpp:3:.*misc-unused-alias-decls")
        self.assertRegex(found, r"core/2\.cpp:2:.*readability-duplicate-include")

    def test_a_later_source_does_not_hide_an_unused_using(self) -> None:
        found = self.findings("using n::Thing;", "using n::Thing;\nThing b;", "n::Thing c;")
        self.assertRegex(found, r"core/0\.cpp:2:.*misc-unused-using-decls")
        self.assertNotIn("1.cpp", found)

    def test_a_source_may_not_borrow_an_include(self) -> None:
        project, batch = self.batch('#include "core/n.hpp"\n', '#include "core/n.hpp"\nn::Thing a;\n', "n::Thing b;\n")
        found = compile_alone(batch, precompile(project, [batch], project.root))
        self.assertRegex(found, r"core/2\.cpp:1:.*undeclared identifier 'n'")
        self.assertNotIn("1.cpp", found)
