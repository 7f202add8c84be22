#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/session/session.hpp"
#include "core/view/overview/layer_map.hpp"
#include "core/view/overview/map_layout.hpp"
#include "core/view/overview/model_card.hpp"
#include "core/view/overview/run_trace.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace shardscope {
namespace {

/// Tensors of one number each.
SourcePtr single_numbers(const std::map<std::string, float>& numbers)
{
    static std::deque<float> kept;
    CheckpointBuilder builder;
    for (const auto& [path, number] : numbers) {
        builder.tensor(path, {DType::Float32, {1, 1}}, std::as_bytes(std::span(&kept.emplace_back(number), 1)));
    }
    return builder.build();
}

SourcePtr layers_with(int layers, const std::vector<std::string>& parts, std::map<std::string, float> numbers = {})
{
    for (int layer = 0; layer < layers; ++layer) {
        for (const std::string& part : parts) {
            numbers.try_emplace(fmt::format("model.layers.{}.{}", layer, part), 1.0F);
        }
    }
    return single_numbers(numbers);
}

std::vector<LayerGrid> grids_in(const SourcePtr& source)
{
    return layer_grids(Outline(source->checkpoint()));
}

template <typename Lines>
std::string labels_in(const Lines& lines)
{
    std::vector<std::string> labels;
    labels.reserve(lines.size());
    for (const auto& line : lines) {
        labels.push_back(line.label);
    }
    return join(labels, "|");
}

class OverviewTest : public QObject {
    Q_OBJECT

private slots:
    void partsComeInTheOrderOfTheirWork()
    {
        const auto grids = grids_in(layers_with(2,
                                                {"input_layernorm.weight", "mlp.down_proj.weight", "mlp.up_proj.weight",
                                                 "post_attention_layernorm.weight", "self_attn.k_proj.weight",
                                                 "self_attn.q_proj.bias", "self_attn.q_proj.weight"},
                                                {{"lm_head.weight", 1}}));
        QCOMPARE(grids.size(), 2U);
        QCOMPARE(grids[0].title, "model.layers.*");
        QCOMPARE(labels_in(grids[0].columns), "q|k|up|down|norms");
        QCOMPARE(grids[0].leaves_in(grids[0].column(0)).size(), 4U);
        QCOMPARE(labels_in(grids[1].rows), "lm_head");
    }

    void expertsShareAColumnAndHaveAGridOfTheirOwn()
    {
        const auto grids = grids_in(layers_with(
            2, {"mlp.experts.0.up_proj.weight", "mlp.experts.1.up_proj.weight", "self_attn.q_proj.weight"}));
        QCOMPARE(labels_in(grids.at(0).columns), "q|experts up");
        QCOMPARE(grids.at(1).title, "model.layers.*.mlp.experts.*");
        QCOMPARE(grids[1].name_of(CellRange::cell(1, 0)), "model.layers.1 · mlp.experts.0");
    }

    void treesWithoutNumberedLayersHaveAGridToo()
    {
        const auto stacked = grids_in(
            single_numbers({{"decoder.layers.mlp.linear_fc1.weight", 1}, {"decoder.layers.mlp.linear_fc2.weight", 1}}));
        QCOMPARE(stacked.at(0).kind, LayerGrid::Kind::Stacked);
        QCOMPARE(labels_in(stacked[0].columns), "fc1|fc2");
        const auto plain = grids_in(single_numbers({{"fc1.bias", 1}, {"fc1.weight", 1}, {"fc2.weight", 1}}));
        QCOMPARE(labels_in(plain.at(0).rows), "fc1|fc2");
        QCOMPARE(labels_in(plain[0].columns), "bias|weight");
        QVERIFY(grids_in(CheckpointBuilder().value("step", true).build()).empty());
    }

    void manyRowsStayLegible()
    {
        const LayerGrid tall = grids_in(layers_with(126, {"q", "k", "v", "o"})).at(0);
        const MapLayout layout(tall, 660, 400, 7, 14);
        QVERIFY(layout.cell_height >= 9);
        for (std::size_t row = 0; row < 126; ++row) {
            const Tile tile = layout.cell(row, 3);
            QVERIFY(tile.x + tile.width <= 660 && tile.y + tile.height <= 400);
            QCOMPARE(layout.hit(tile.x + 1, tile.y + 1).value().range, CellRange::cell(row, 3));
        }
        const LayerGrid huge = grids_in(layers_with(600, {"q"})).at(0);
        QCOMPARE(huge.rows.size(), 200U);
        QCOMPARE(huge.rows[1].label, "3–5");
    }

    void measuresColourTheCells()
    {
        const SourcePtr source = layers_with(2, {"q.bias", "q.weight"},
                                             {{"model.layers.0.q.bias", 3},
                                              {"model.layers.0.q.weight", 4},
                                              {"model.layers.1.q.weight", std::numeric_limits<float>::infinity()}});
        Session session(std::make_shared<const OpenCheckpoint>(source), Face::Window);
        const auto grid = std::make_shared<const LayerGrid>(layer_grids(session.outline()).at(0));
        session.set_settings({.mesh = Mesh::parse("4")});
        const Snapshot now = session.now();
        MapFacts facts{now.survey, now.selection, nullptr, now.preview({})};
        QCOMPARE(LayerMap(grid, MapMeasure::Norm, facts).need, LayerMap::Need::Scan);
        QCOMPARE(LayerMap(grid, MapMeasure::Rank, facts).at(0, 0).text, "ranks 0–3");

        facts.survey = std::make_shared<const Survey>(now.survey->scanned(*source));
        const LayerMap map(grid, MapMeasure::Norm, facts);
        QCOMPARE(map.describe(grid->row(0)), "model.layers.0 · q: 8 B in 2 leaves · norm 5");
        QCOMPARE(map.at(1, 0).fill, bad_shade);
        QCOMPARE(session.outline()[node_for(*grid, grid->row(1), *facts.survey)].path, "model.layers.1.q.weight");
        QCOMPARE(labels_in(model_card(*facts.survey).health), "1 tensor with NaN or infinity");
    }

    void theCardSaysWhereTheBytesAre()
    {
        const SourcePtr source = layers_with(2, {"mlp.a", "mlp.b", "self_attn.q"}, {{"model.embed_tokens", 1}});
        const Outline outline(source->checkpoint());
        QCOMPARE(labels_in(model_card(Survey(outline)).shares), "MLP 16 B|attention 8 B|embeddings 4 B");
    }

    void changesAreSummedAsNormsWithTheEqualTensors()
    {
        // Layer 0 moves by 1 of 5, and layer 1 by 1 of 1,000, though its q doubles.
        const auto model = [](float first, float second) {
            return single_numbers(
                {{"h.0.q", first}, {"h.0.k", 4}, {"h.1.q", second}, {"h.1.k", std::sqrt(999'999.0F)}});
        };
        const auto [tensors, layers, parts, paths] = rank_changes(Diff(model(4, 2), model(3, 1), {.all_norms = true}));
        QCOMPARE(tensors.size(), 2U);
        QCOMPARE(layers.at(0).text->path, "h.0");
        QCOMPARE(layers[0].text->relative_norm, "0.2");
        QCOMPARE(layers.at(1).text->relative_norm, "0.001");
        QCOMPARE(parts.size(), 1U);
        QCOMPARE(parts[0].text->relative_norm, "0.447"); // √2 / √10
        QCOMPARE(parts[0].leaf, tensors[0].leaf);
    }

    void aTraceFindsTheFirstBadStepAndTheLastGood()
    {
        const test::Scratch scratch;
        std::vector<RunStep> steps;
        float bias = 1e-6F; // It grows tenfold and more, but stays small.
        for (const float weight : {4.0F, 5.0F, 500.0F, 510.0F, std::numeric_limits<float>::quiet_NaN()}) {
            const std::string name = fmt::format("step-{:03}", steps.size());
            save_checkpoint(single_numbers({{"w", weight}, {"b", bias}}), scratch / name);
            steps.push_back({name, Location((scratch / name).string())});
            bias = 1e-4F;
        }
        const TraceSubject subject{"all", {"b", "w"}};
        const RunTrace trace = trace_run(steps, {}, subject, Face::Window);
        QCOMPARE(trace.first_bad, 2U);
        QCOMPARE(trace.last_good, 1U);
        QCOMPARE(trace.steps[1].sentence, "step-001 · 8 B · norm 5 · change 0.25");
        QCOMPARE(trace.steps[4].trouble, "'w' has 1 NaN");
        QCOMPARE(labels_in(trace.steps), "0|1|2|3|4");
        QCOMPARE(trace_run(steps, {}, {}, Face::Window).verdict, "No damage in the metadata of 5 steps.");

        std::stop_source stop;
        stop.request_stop();
        QVERIFY_THROWS_EXCEPTION(Error, trace_run(steps, {}, subject, Face::Window, {.stop = stop.get_token()}));
    }
};

SHARDSCOPE_SUITE(OverviewTest)

} // namespace
} // namespace shardscope

#include "overview_test.moc"
