#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/rank_view.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <numeric>

namespace shardscope::test {
namespace {

using Row = std::vector<std::string>;

std::vector<Row> rows_of(std::string_view file)
{
    std::vector<Row> rows;
    const std::string text = read_file(project_file(file));
    for (const std::string_view line : split(trim(text), '\n')) {
        if (!line.starts_with('#')) {
            std::ranges::transform(split(line, '|'), std::back_inserter(rows.emplace_back()),
                                   [](std::string_view cell) { return std::string(trim(cell)); });
        }
    }
    return rows;
}

Shape numbers_of(std::string_view text)
{
    Shape numbers;
    for (const std::string_view number : text.empty() ? std::vector<std::string_view>{} : split(text, ',')) {
        numbers.push_back(parse_integer(number).value());
    }
    return numbers;
}

std::string box_text(const Box& box)
{
    std::string text = box.empty() ? "empty" + join(box.shape, "x") : describe(box);
    std::erase(text, ' ');
    return text;
}

/// What each rank sees, after requiring that the checker's own cutting gives the ranks as many bytes.
std::string cut(const Shape& shape, const std::vector<std::string>& words)
{
    const auto data = noise(element_count(shape));
    const auto source = CheckpointBuilder().tensor("w", {DType::UInt8, shape}, data).build();
    const Plan plan = make_plan(source->checkpoint(), recipe_of(words));
    const CheckReport report = check_plan(plan, std::array{&source->checkpoint()});
    if (!report.passed()) {
        return "refused";
    }
    std::vector<std::string> ranks;
    for (int rank = 0; rank < plan.target.mesh.ranks(); ++rank) {
        const RankManifest manifest = rank_manifest(plan, rank);
        std::vector<std::string> boxes;
        std::ranges::transform(manifest.portions.at(0).boxes, std::back_inserter(boxes), box_text);
        ranks.push_back(manifest.size_bytes == report.rank_bytes.at(rank) ? join(boxes, "+") : "the checker disagrees");
    }
    return join(ranks, " ");
}

class CutsTest : public QObject {
    Q_OBJECT

private slots:
    void asTheFrameworksCut()
    {
        const auto rows = rows_of("tests/data/cuts.txt");
        QVERIFY(rows.size() > 100);
        for (const Row& row : rows) {
            const std::string label = join(std::span(row).first(4), " | ") + ": ";
            QCOMPARE(label + cut(numbers_of(row[0]), {"--mesh", row[1], "--shard", "w=" + row[2], "--cut", row[3]}),
                     label + row[4]);
        }
    }

    void fusedPartsAreCutEachOnItsOwn()
    {
        const auto rows = rows_of("tests/data/fused_cuts.txt");
        QVERIFY(rows.size() > 10);
        for (const Row& row : rows) {
            const Shape parts = numbers_of(row[0]);
            QCOMPARE(cut({std::reduce(parts.begin(), parts.end())}, {"--ranks", row[1], "--fused", "w=0:" + row[0]}),
                     row[2]);
        }
        QCOMPARE(cut({10}, {"--ranks", "2", "--fused", "w=0:4,4"}), "refused");
    }
};

SHARDSCOPE_SUITE(CutsTest)

} // namespace
} // namespace shardscope::test

#include "cuts_test.moc"
