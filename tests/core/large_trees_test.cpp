#include "core/formats/codecs/hdf5/library.hpp"
#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/formats/safetensors/plain_header.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/plan/compact_plan.hpp"
#include "core/plan/plan_json.hpp"
#include "core/plan/resolve/packed.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/plan/spelling/required_text.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/prepared_plan.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <nlohmann/json.hpp>

#include <random>

namespace shardscope::test {
namespace {

/// What makes trees of many leaves fast must not change any result.
class LargeTreesTest : public QObject {
    Q_OBJECT

    using Texts = std::vector<std::string>;

    const std::vector<std::byte> data_ = noise(4096);
    std::mt19937 random_{1}; // NOLINT(*-msc51-cpp, *-msc32-c, *-random-generator-seed): to be repeatable

    /// Each is uint8[2, 3], with the bytes of `data_` from its position on.
    [[nodiscard]] SourcePtr tensors(const Texts& paths) const
    {
        CheckpointBuilder builder;
        for (std::size_t i = 0; i < paths.size(); ++i) {
            builder.tensor(paths[i], {DType::UInt8, {2, 3}}, std::span(data_).subspan(i, 6));
        }
        return builder.build();
    }

    static Texts numbered(std::string_view start, int count)
    {
        Texts paths(count);
        for (int i = 0; i < count; ++i) {
            paths[i] = fmt::format("{}{}", start, i);
        }
        return paths;
    }

    std::string drawn_from(const Texts& parts, std::size_t most)
    {
        std::string text;
        for (std::size_t count = 1 + random_() % most; count > 0; --count) {
            text += parts[random_() % parts.size()];
        }
        return text;
    }

private slots:
    void theTextThatAnExpressionRequires()
    {
        const auto required = [](std::string_view expression) { return join(text_required_by(expression), " "); };
        QCOMPARE(required(R"(^layers\.12\.weight$)"), "layers.12.weight");
        QCOMPARE(required(R"(^h\.(\d+)\.ws?$)"), "h. .w");
        QCOMPARE(required(R"((^|[./])(?:a\x3Db)(cd)?(e|f)é*g{0,1}[]|)]h)"), "a=b h");
        for (const char* expression : {"ab|cd", "(?i)ab", R"(ab\Q|\E)", R"(ab\pL)", "ab[[:alpha:]|]"}) {
            QCOMPARE(required(expression), "");
        }
    }

    void noMatchLacksTheRequiredText()
    {
        const Texts syntax{"a", "a", "b",   "b",     "é", "1", "\\.", ".", "(", "(?:", ")",   ")",   "|",     "*",  "+",
                           "?", "{", "{0}", "{1,2}", "}", "[", "[^",  "]", "^", "$",   "\\d", "\\b", "\\x61", "\\]"};
        std::size_t matches = 0;
        for (int i = 0; i < 20'000; ++i) {
            const std::string expression = drawn_from(syntax, 7);
            const Texts required = text_required_by(expression);
            std::optional<Renamer> renamer;
            try {
                renamer.emplace(expression, "");
            } catch (const Error&) {
                continue;
            }
            for (int k = 0; k < 20 && !required.empty(); ++k) {
                const std::string path = drawn_from({"a", "a", "b", "é", "1", ".", "]", "{"}, 6);
                if (std::string rest = path; renamer->apply(rest)) {
                    ++matches;
                    QVERIFY2(std::ranges::all_of(
                                 required, [&](const auto& text) { return path.find(text) != std::string::npos; }),
                             fmt::format("'{}' on '{}'", expression, path).c_str());
                }
            }
        }
        QVERIFY(matches > 1000);
    }

    void renamesChainAsIfEachWereTriedOnEveryPath()
    {
        const Texts parts{"a", "b", "c", "1", "2"};
        for (int round = 0; round < 50; ++round) {
            Texts paths = numbered("x", 20);
            for (std::string& path : paths) {
                path += "_" + drawn_from(parts, 5);
            }
            const SourcePtr source = tensors(paths);
            Recipe recipe;
            for (int i = 0; i < 40; ++i) {
                const std::string subject = drawn_from({"a", "b", "c", "1", "2", "[ab]", "(c|1)", "$", "_"}, 3);
                const std::string replacement = drawn_from(parts, 2);
                const Renamer renamer(subject, replacement);
                if (std::ranges::count_if(paths, [&](std::string& path) { return renamer.apply(path); }) > 0) {
                    recipe.edits.push_back({Edit::Kind::Rename, fmt::format("{}={}", subject, replacement)});
                }
            }
            const Plan plan = make_plan(source->checkpoint(), recipe);
            QVERIFY(std::ranges::equal(plan.entries, paths, {}, &PlanEntry::path));
        }
    }

    void aRuleForEachTensorFindsItByAnyOfItsNames()
    {
        const SourcePtr source = tensors(numbered("w", 120));
        Texts words{"--ranks", "2"};
        for (int i = 0; i < 120; ++i) {
            words.insert(words.end(), {"--rename", fmt::format("^w{0}$=h.{0}", i)});
            const std::array<Texts, 4> rules{
                Texts{"--transpose", fmt::format("w{}=1,0", i)}, Texts{"--drop", fmt::format(R"(\.{}$)", i)},
                Texts{"--skip", fmt::format("*.{}", i)}, Texts{"--shard", fmt::format("h*.{}=-,ranks", i)}};
            std::ranges::copy(rules[i % 4], std::back_inserter(words));
        }
        const PreparedPlan prepared = prepare_plan(source, recipe_of(words));
        prepared.require_sound();
        for (int i = 0; i < 120; ++i) {
            const PlanEntry& entry = prepared.plan().entries[i];
            QCOMPARE(entry.verdict,
                     (std::array{Verdict::Load, Verdict::Unused, Verdict::Placeholder, Verdict::Load}[i % 4]));
            if (entry.verdict == Verdict::Load) {
                const Leaf& leaf = prepared.plan().target.leaves[entry.target.value_or(0)];
                QCOMPARE(
                    fmt::format("{} {} {}", leaf.path, describe(*leaf.type), describe_layout(leaf)),
                    fmt::format("h.{} {}", i, i % 4 == 0 ? "uint8[3, 2] cut on dim 0" : "uint8[2, 3] cut on dim 1"));
            }
        }
        VERIFY_ERROR(
            make_plan(source->checkpoint(), recipe_of({"--rename", "w=v", "--rename", "w0=u", "--rename", "v=t"})),
            ErrorKind::Usage, "'w0=u' matches nothing", "look like 'v0'");
    }

    void packedDraftsGiveTheSamePlanAndTheSameCheck()
    {
        const SourcePtr source = tensors({"a", "b/c", "d", "e", "f"});
        const std::array sources{&source->checkpoint()};
        for (const char* format : {"hdf5", "safetensors"}) {
            const Recipe recipe = recipe_of(
                {"--rename", "a=z", "--cast", "d=int8", "--skip", "e", "--transpose", "f=1,0", "--to", format});
            std::optional<PackedResolution> kept;
            Plan plan = make_compact_plan(sources, recipe, &kept);
            QCOMPARE(plan_to_json({plan, ""}), plan_to_json({make_plan(sources, recipe), ""}));
            QVERIFY(kept && check_plan_against(plan, sources, *kept).passed());
        }
        const auto misdirect = [](Plan plan, const std::vector<SourcePtr>& /*sources*/) {
            plan.entries[0].pieces[0].origin.leaf = 2;
            return plan;
        };
        VERIFY_ERROR(prepare_plan(source, {}, {.revise = misdirect}).require_sound(), ErrorKind::Conflict,
                     "wrong elements");
    }

    void aLongPlanIsStreamedAsItsTreeWouldBePrinted()
    {
        const Scratch scratch;
        Texts paths = numbered("layer.", 1500);
        paths.insert(paths.end(), {"a\"b\\", "重み\n\x7F"});
        save_plan(make_plan(tensors(paths)->checkpoint(), recipe_of({"--cast", "layer.7=int8", "--skip", "layer.8"})),
                  scratch / "out", scratch / "plan.json");
        const std::string text = read_file(scratch / "plan.json");
        QVERIFY(text == json_in_lines(parse_json(text), {"format", "version", "sources", "destination", "recipe",
                                                         "problems", "warnings"}));
        QVERIFY(std::ranges::equal(load_plan(scratch / "plan.json").plan.entries, paths, {}, &PlanEntry::path));
    }

    void onlyValidHeadersAreTakenAsPlain()
    {
        const std::string header =
            R"({"__metadata__":{"a":"b"}, "é" : {"shape":[0,10],"dtype":"U8","data_offsets":[0,0]}}  )";
        const auto members = safetensors::plain_members(header).value_or(std::vector<safetensors::PlainMember>());
        QVERIFY(members.size() == 2 && members[0].text == R"({"a":"b"})" && members[1].name == "é");
        QVERIFY(members[1].dtype == "U8" && members[1].shape == Shape({0, 10}) &&
                members[1].data_offsets == Shape({0, 0}));
        for (std::size_t at = header.find("},") + 1; at < header.size(); ++at) {
            QVERIFY(!safetensors::plain_members(header.substr(0, std::min(at, header.size() - 3))));
            for (const char* other : {"", "0", "-", ".", ",", "\"", "\\", "\n", "}", "]", "\xFF"}) {
                const std::string changed = std::string(header).replace(at, 1, other);
                QVERIFY2(!safetensors::plain_members(changed) || Json::accept(changed), changed.c_str());
            }
        }
    }

    void hdf5FindsEveryTensorOfAGroupOfAnySize()
    {
        const Scratch scratch;
        // A leaf of a group's B-tree holds 8 links, and any other node 32 children.
        Texts paths;
        for (const int count : {8, 9, 256, 257, 600}) {
            std::ranges::move(numbered(fmt::format("g/{}/{}", count, count == 9 ? "é" : "w"), count),
                              std::back_inserter(paths));
        }
        run_recipe(tensors(paths), scratch / "c", {"--ranks", "2"});
        const auto library = hdf5::lock_library();
        const hdf5::Handle file(H5Fopen((scratch / "c/checkpoint.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
        for (std::size_t i = 0; i < paths.size(); ++i) {
            std::array<std::byte, 6> bytes{};
            const hdf5::Handle dataset(H5Dopen2(file, paths[i].c_str(), H5P_DEFAULT));
            hdf5::check(H5Dread(dataset, H5T_STD_U8LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
            QVERIFY2(std::ranges::equal(bytes, std::span(data_).subspan(i, 6)), paths[i].c_str());
        }
        H5G_info_t group{};
        hdf5::check(H5Gget_info_by_name(file, "g/600", &group, H5P_DEFAULT));
        QCOMPARE(group.nlinks, 600U);
    }
};

SHARDSCOPE_SUITE(LargeTreesTest)

} // namespace
} // namespace shardscope::test

#include "large_trees_test.moc"
