#include "core/demo/id_table_demo.hpp"

#include "core/run/id_table_io.hpp"
#include "core/state/id_table.hpp"

#include <algorithm>

namespace shardscope {
namespace {

constexpr int ranks = 4;
constexpr std::int64_t rows = 480;
constexpr std::int64_t embedding_width = 8;

IdTableState trained_table(std::mt19937& engine)
{
    std::vector<IdTableState> segments;
    segments.reserve(ranks);
    const std::uint32_t seed = engine();
    for (int rank = 0; rank < ranks; ++rank) {
        IdTable table({.policy = IdTableSettings::Policy::DistanceLfu}, rows / ranks, rows / ranks * rank);
        std::mt19937 batches(seed);
        for (int step = 0; step < 40; ++step) {
            std::vector<std::int64_t> ids(256);
            std::ranges::generate(ids, [&] {
                const std::uint32_t among = 1 + batches() % 300;
                return static_cast<std::int64_t>(batches() % among) * 7919 % demo_hash_size;
            });
            std::erase_if(ids, [&](std::int64_t id) { return rank_of_id(id, demo_hash_size, ranks) != rank; });
            std::vector<std::int64_t> remapped(ids.size());
            table.train(ids, remapped);
        }
        segments.push_back(table.state());
    }
    return join_segments(segments);
}

} // namespace

JobResult write_id_table_demo(const std::string& destination, const JobOptions& options)
{
    std::mt19937 engine(900);
    const IdTableTensors table(trained_table(engine));
    std::vector<float> numbers(rows * (embedding_width + 1));
    std::ranges::generate(numbers, [&] { return static_cast<float>(engine() % 256) / 256; });
    const auto bytes = std::as_bytes(std::span(numbers));

    const LayoutPtr by_rows = layout_over({{"ranks"}});
    CheckpointBuilder builder(Mesh({{"ranks", ranks}}));
    table.add_to(builder, "model/sparse.", "item", by_rows);
    const std::string embedding = "sparse._embedding_module.embeddings.item.weight";
    builder
        .tensor("model/" + embedding, {DType::Float32, {rows, embedding_width}},
                bytes.first(rows * embedding_width * sizeof(float)), by_rows)
        .tensor("optimizer/state/" + embedding + "/item.momentum1", {DType::Float32, {rows}},
                bytes.last(rows * sizeof(float)), by_rows);
    return save_checkpoint(builder.build(), destination, options);
}

} // namespace shardscope
