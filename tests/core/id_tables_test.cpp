#include "core/demo/id_table_demo.hpp"
#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/open.hpp"
#include "core/inspect/id_report.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/run/id_table_io.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/scan.hpp"
#include "core/state/id_rerouting.hpp"
#include "core/state/id_table.hpp"
#include "tests/core/property.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <deque>
#include <numeric>

namespace shardscope::test {
namespace {

using Column = std::vector<std::int64_t>;
using Words = std::vector<std::string>;
using Policy = IdTableSettings::Policy;

constexpr std::int64_t hash_size = 1000;
constexpr const char* embedding = "model/sparse._embedding_module.embeddings.item.weight";
constexpr const char* momentum = "optim/state/sparse._embedding_module.embeddings.item.weight/item.momentum1";

Column column_of(std::string_view text)
{
    Column numbers;
    for (const std::string_view number : text == "-" ? std::vector<std::string_view>{} : split(text, ',')) {
        numbers.push_back(number == "M" ? free_id : parse_integer(number).value());
    }
    return numbers;
}

IdTableSettings settings_of(const std::vector<std::string_view>& words)
{
    using enum IdTableSettings::Filter;
    const std::map<std::string_view, Policy> policies{
        {"lfu", Policy::Lfu}, {"lru", Policy::Lru}, {"distance_lfu", Policy::DistanceLfu}};
    const std::map<std::string_view, IdTableSettings::Filter> filters{
        {"none", None}, {"average", Average}, {"dynamic", Dynamic}};
    return {policies.at(words[1]), column_of(words[4])[0], std::stof(std::string(words[7])), filters.at(words[5]),
            std::stod(std::string(words[6]))};
}

/// Each rank trained once on the ids that it is sent.
IdTableState trained(const Column& ids, std::int64_t size, int ranks, Policy policy = Policy::DistanceLfu)
{
    std::vector<IdTableState> segments;
    const Column bounds = segment_bounds(size, ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        Column own = ids;
        std::erase_if(own, [&](std::int64_t id) { return rank_of_id(id, hash_size, ranks) != rank; });
        IdTable table({policy}, bounds[rank + 1] - bounds[rank], bounds[rank]);
        Column rows(own.size());
        table.train(own, rows);
        segments.push_back(table.state());
    }
    return join_segments(segments);
}

/// For each id: its embedding, its momentum and its statistics.
std::map<std::int64_t, Column> contents_of(const Source& source)
{
    const IdTableState table = read_id_table(source, find_id_tables(source.checkpoint()).at(0));
    const Column weights = values_of<std::int64_t>(source, embedding);
    const Column moments = values_of<std::int64_t>(source, momentum);
    std::map<std::int64_t, Column> contents;
    for (std::size_t at = 0; at < table.ids.size(); ++at) {
        if (const std::int64_t row = table.rows[at]; table.ids[at] != free_id) {
            contents[table.ids[at]] = {weights[2 * row], weights[2 * row + 1], moments[row], table.counts[at],
                                       table.last_access[at]};
        }
    }
    return contents;
}

class IdTablesTest : public QObject {
    Q_OBJECT

    std::deque<IdTableTensors> tensors_;
    Column numbers_ = Column(4096);
    /// All on rank 0 of 4, and the first three twice.
    const Column crowded_{1, 1, 2, 2, 3, 3, 4, 200, 201, 202};

    SourcePtr saved(const IdTableState& table)
    {
        const LayoutPtr by_rows = layout_over({{"ranks"}});
        const std::int64_t size = std::ssize(table.ids);
        CheckpointBuilder builder(Mesh({{"ranks", table.ranks()}}));
        tensors_.emplace_back(table).add_to(builder, "model/sparse.", "item", by_rows);
        builder.tensor(embedding, {DType::Int64, {size, 2}}, view_of(numbers_).first(size * 16), by_rows);
        return builder.tensor(momentum, {DType::Int64, {size}}, view_of(numbers_).last(size * 8), by_rows).build();
    }

    static Plan plan(const SourcePtr& source, const Words& words)
    {
        const Recipe recipe = recipe_of(words);
        const auto sources = with_further_sources(source, recipe);
        Plan made = make_plan(checkpoints_of(sources), recipe);
        require_no_problems(check_plan(made, checkpoints_of(sources)).problems);
        return made;
    }

private slots:
    void aStoredHashSizeIsUsed()
    {
        const Scratch scratch;
        write_id_table_demo(scratch / "demo");
        const auto bare = open_checkpoint(scratch / "demo");
        const auto with_size = [&](const Value& size) {
            SourceBuilder builder({}, {});
            builder.checkpoint() = bare->checkpoint();
            builder.checkpoint().leaves.clear();
            builder.checkpoint().metadata = {{"input_hash_size", size}};
            for (std::size_t i = 0; i < bare->checkpoint().leaves.size(); ++i) {
                builder.add(bare->checkpoint().leaves[i], [bare, i] { return bare->stored(i); });
            }
            return std::move(builder).build();
        };
        const auto given = run_recipe(bare, scratch / "given", {"--ranks", "3", "--id-hash-size", "10000"});
        const auto stored = run_recipe(with_size(std::string("10000")), scratch / "stored", {"--ranks", "3"});
        for (const Leaf& leaf : given->checkpoint().leaves) {
            QVERIFY(given->read(leaf.path) == stored->read(leaf.path));
        }
        VERIFY_ERROR(run_recipe(with_size(std::int64_t{50}), scratch / "wrong", {"--ranks", "3"}), ErrorKind::Conflict,
                     "a hash size of 50");
    }

    void initTestCase() { std::iota(numbers_.begin(), numbers_.end(), 1); }

    void doesWhatTorchRecDid()
    {
        const std::string text = read_file(project_file("tests/data/id_tables.txt"));
        IdTableSettings settings;
        std::optional<IdTable> table;
        int checked = 0;
        for (const std::string_view line : split(trim(text), '\n')) {
            const auto words = split(line, ' ');
            bool agrees = true;
            if (words[0] == "table") {
                table.emplace(settings = settings_of(words), column_of(words[2])[0], column_of(words[3])[0]);
            } else if (words[0] == "reload") {
                table = IdTable::resume(settings, table->state());
            } else if (words[0] == "train" || words[0] == "eval") {
                Column rows(column_of(words[1]).size());
                std::optional<Column> reset;
                words[0] == "eval" ? table->remap(column_of(words[1]), rows)
                                   : void(reset = table->train(column_of(words[1]), rows));
                agrees = rows == column_of(words[2]) &&
                         reset == (words[3] == "none" ? std::nullopt : std::optional(column_of(words[3])));
            } else if (words[0] == "state") {
                agrees =
                    table->state() == IdTableState{table->state().bounds, column_of(words[1]), column_of(words[2]),
                                                   column_of(words[3]),   column_of(words[4]), column_of(words[5])[0]};
                ++checked;
            } else if (words[0] == "route") {
                agrees = std::ranges::equal(
                    column_of(words[3]), column_of(words[4]), [&](std::int64_t id, std::int64_t rank) {
                        return rank_of_id(id, column_of(words[1])[0], static_cast<int>(column_of(words[2])[0])) == rank;
                    });
            }
            QVERIFY2(agrees, std::string(line).c_str());
        }
        QVERIFY(checked > 150);
    }

    void theProbabilisticFilterKeepsItsShare()
    {
        IdTable table({.filter = IdTableSettings::Filter::Probabilistic, .probability = 0.25}, 5000);
        Column rows(numbers_.size());
        const std::size_t admitted = table.train(numbers_, rows).value().size();
        QVERIFY(admitted > 900 && admitted < 1150);
    }

    void everyIdKeepsItsRowOverAnyChainOfWorlds()
    {
        const auto property = [&] {
            const Scratch scratch;
            Column ids(draw(0, 60));
            std::ranges::generate(
                ids, [] { return draw(0, 1) == 0 ? draw(0, 999) : std::int64_t{draw(-99999, 99999)} * 7919; });
            SourcePtr source = run_recipe(saved(trained(ids, draw(24, 60), draw(1, 4))), scratch / "start");
            const auto before = contents_of(*source);
            for (const char* name : {"there", "further"}) {
                const int ranks = draw(1, 9);
                source =
                    run_recipe(source, scratch / name,
                               {"--ranks", std::to_string(ranks), "--id-hash-size", "1000", "--on-overflow", "grow"},
                               {.verify = true});
                const IdTableState table = read_id_table(*source, find_id_tables(source->checkpoint()).at(0));
                require(contents_of(*source) == before && integrity_faults(table, hash_size).empty(),
                        "the same rows, where the routing looks");
                for (const Shard& shard : shards_of(source->checkpoint().leaves[source->checkpoint().find(embedding)],
                                                    source->checkpoint().mesh)) {
                    require(shard.box.offset[0] == table.bounds.at(shard.rank) &&
                                shard.box.end(0) == table.bounds.at(shard.rank + 1),
                            "each rank holds its segment");
                }
            }
        };
        QCOMPARE(counterexample(40, property), "");
    }

    void aTableIsNeverSlicedSilently()
    {
        const auto source = saved(trained({5, 300, 600, 900}, 16, 4));
        VERIFY_ERROR(plan(source, {"--ranks", "2"}), ErrorKind::Conflict, "'item'", "--id-hash-size");
        VERIFY_ERROR(plan(source, {"--to", "torch"}), ErrorKind::Conflict, "from 4 to 1");
        VERIFY_ERROR(plan(source, {"--ranks", "2", "--id-hash-size", "4000"}), ErrorKind::Conflict,
                     "the id 300 lies on rank 1", "input_hash_size");
        VERIFY_ERROR(plan(source, {"--ranks", "2", "--id-hash-size", "user=1000"}), ErrorKind::Usage, "'user'");
        QVERIFY(plan(source, {"--ranks", "4"}).warnings.empty() &&
                plan(source, {"--ranks", "2", "--skip", "*"}).warnings.empty());
        QVERIFY(plan(source, {"--skip", "optim"}).warnings.at(0).starts_with("only a part of the id table 'item'"));
        QVERIFY(plan(source, {"--ranks", "2", "--id-hash-size", "item=1000"})
                    .warnings.at(0)
                    .ends_with("0 from 0; 1 from 2"));
    }

    void overflowIsRefusedGrownOrEvicted()
    {
        const Scratch scratch;
        const auto source = saved(trained(crowded_, 16, 1));
        const auto with = [](const char* policy) {
            return Words{"--ranks", "4", "--id-hash-size", "1000", "--on-overflow", policy};
        };
        VERIFY_ERROR(plan(source, with("refuse")), ErrorKind::Conflict, "rank 0 gets 7 ids and has room for 3",
                     "--on-overflow");
        QVERIFY(plan(source, with("grow")).warnings.at(1).find("from 16 to 32 rows") != std::string::npos);
        QCOMPARE(plan(source, with("evict")).warnings.at(1),
                 "the id table 'item': rank 0 evicts 4 ids: 4, 200, 201, 202");
        QCOMPARE(plan(source, with("evict")).notices.at(1).level, Notice::Level::Note);
        const Recipe refusing = recipe_of(with("refuse"));
        const Plan refused = make_plan(checkpoints_of(rerouted_for({source}, refusing)), refusing);
        QVERIFY(refused.problems.at(0).details.remedies() ==
                (std::vector<Remedy>{{"on-overflow", "grow"}, {"on-overflow", "evict"}}));
        auto kept = contents_of(*source);
        std::erase_if(kept, [](const auto& entry) { return entry.first > 3; });
        QVERIFY(contents_of(*run_recipe(source, scratch / "out", with("evict"))) == kept);
    }

    void theProofCanFail()
    {
        const IdTableState table = trained({5, 6, 300, 600, 900}, 16, 4);
        const std::vector<std::function<void(Rerouting&)>> edits{
            [](Rerouting& wrong) { std::swap(wrong.old_rows[0], wrong.old_rows[1]); },
            [](Rerouting& wrong) { std::swap(wrong.table.rows[0], wrong.table.rows[1]); },
            [](Rerouting& wrong) { wrong.table.ids[2] = free_id; },
            [](Rerouting& wrong) { wrong.table.ids[3] = 400; },
            [](Rerouting& wrong) { ++wrong.table.counts[0]; },
            [](Rerouting& wrong) { wrong.evicted[0].push_back(5); },
            [](Rerouting& wrong) { --wrong.table.bounds[1]; },
        };
        QVERIFY(!rerouting_fault(table, reroute(table, hash_size, 2, 16), hash_size));
        for (const auto& edit : edits) {
            Rerouting rerouting = reroute(table, hash_size, 2, 16);
            edit(rerouting);
            QVERIFY(rerouting_fault(table, rerouting, hash_size));
        }
    }

    void verifyChecksTheTable()
    {
        IdTableState table = trained({5, 6, 900}, 8, 2);
        QVERIFY(verify_checkpoint(*saved(table)).findings.empty());
        std::swap(table.ids[0], table.ids[1]);
        table.rows[4] = 0;
        const auto findings = verify_checkpoint(*saved(table)).findings;
        QCOMPARE(findings.at(0).message,
                 "the id table 'item': the id 5 at position 1 of rank 0 is out of order or repeated");
        QVERIFY(findings.at(1).message.find("position 4 has the row 0") != std::string::npos);
        VERIFY_ERROR(IdTable::resume({Policy::DistanceLfu}, table, 1), ErrorKind::Corrupt, "out of order");
    }

    void theReportShowsOccupancyHeatAndOneId()
    {
        const auto source = saved(trained({5, 5, 5, 5, 6, 6, 900}, 8, 2, Policy::Lfu));
        const IdReport report =
            report_on(*source, find_id_tables(source->checkpoint()).at(0), {.listed = 1, .id = 900});
        QVERIFY(report.occupancy == (decltype(report.occupancy){{2, 3}, {1, 3}}));
        QCOMPARE(report.count_histogram, (Column{1, 1, 1}));
        QCOMPARE((Column{report.hottest.at(0).id, report.next_evicted.at(0).id, report.found.value().rank}),
                 (Column{5, 900, 1}));
        QCOMPARE(report.embedding.at(0), std::to_string(2 * report.found->row + 1));
    }

    void aHashedTableIsCutOnlyBetweenBuckets()
    {
        const auto source = CheckpointBuilder(Mesh::parse("4"))
                                .tensor("m.t._hash_zch_identities", {DType::Int64, {24, 1}},
                                        view_of(numbers_).first(192), layout_over({{"ranks"}}))
                                .build();
        QCOMPARE(describe_layout(plan(source, {"--ranks", "2"}).target.leaves[0]), "cut on dim 0");
        VERIFY_ERROR(plan(source, {"--ranks", "3"}), ErrorKind::Conflict, "hashed", "--id-buckets");
        VERIFY_ERROR(plan(source, {"--ranks", "3", "--id-buckets", "8"}), ErrorKind::Conflict, "8 buckets", "3 ranks");
        QCOMPARE(plan(source, {"--ranks", "3", "--id-buckets", "12"}).target.mesh.ranks(), 3);
    }
};

SHARDSCOPE_SUITE(IdTablesTest)

} // namespace
} // namespace shardscope::test

#include "id_tables_test.moc"
