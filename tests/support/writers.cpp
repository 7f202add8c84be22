#include "tests/support/writers.hpp"

#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/inspect/health.hpp"
#include "core/model/error.hpp"

namespace shardscope::test {

void add_writer_rows()
{
    const std::vector<Writer> writers{{"native", {"--ranks", "3"}},
                                      {"dcp", {"--ranks", "3", "--to", "dcp"}},
                                      {"orbax", {"--ranks", "3", "--to", "orbax"}},
                                      {"folder", {"--to", "safetensors", "--max-shard-size", "100"}},
                                      {"one.safetensors", {"--to", "safetensors"}},
                                      {"one.pt", {"--to", "torch"}},
                                      {"one.npz", {"--to", "npz"}}};
    QTest::addColumn<Writer>("writer");
    QTest::addColumn<bool>("overwrite");
    for (const Writer& writer : writers) {
        QTest::addRow("%s, new", writer.name.c_str()) << writer << false;
        QTest::addRow("%s, overwritten", writer.name.c_str()) << writer << true;
    }
}

TwoSteps::TwoSteps(std::int64_t rows)
{
    for (std::size_t i = 0; i < data_.size(); ++i) {
        data_.at(i) = noise(rows * 16, i + 1);
    }
    const auto step = [&](std::size_t first) {
        return CheckpointBuilder(Mesh::parse("ranks=2"))
            .tensor("a", {DType::Int32, {rows, 4}}, data_.at(first), layout_over({{"ranks"}}))
            .tensor("b", {DType::Int32, {rows, 4}}, data_.at(first + 1), layout_over({{"ranks"}}))
            .build();
    };
    old_ = step(0);
    new_ = step(2);
}

std::string TwoSteps::step_at(const std::filesystem::path& path) const
{
    if (!std::filesystem::exists(path)) {
        return "absent";
    }
    try {
        const SourcePtr found = open_checkpoint(path);
        if (const Health health = check_health(*found); !health.is_sound()) {
            return health.faults.front().sentence;
        }
        const auto holds = [&](std::size_t first) {
            return found->read("a") == data_.at(first) && found->read("b") == data_.at(first + 1);
        };
        return holds(0) ? "old" : (holds(2) ? "new" : "wrong values");
    } catch (const Error& error) {
        return error.what();
    }
}

bool is_thorough()
{
    return qEnvironmentVariableIsSet("SHARDSCOPE_THOROUGH");
}

} // namespace shardscope::test
