#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/run/restorer.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <deque>
#include <thread>

namespace shardscope::test {
namespace {

using Names = std::vector<std::string>;
using State = RestoreStatus::State;

const TensorType scalar{DType::Int32, {}};

/// TensorFlow's deferred restoration. A is {a: 1, b: 2}, B is {a: 10, b: 20} and C is {a: 100}; variables start at 0.
class RestorerTest : public QObject {
    Q_OBJECT

    std::deque<std::int32_t> memory_;
    Names warnings_;
    std::unique_ptr<Restorer> restorer_;

    SourcePtr saved(const std::map<std::string, std::int32_t>& values)
    {
        CheckpointBuilder builder;
        for (const auto& [path, number] : values) {
            builder.tensor(path, scalar, std::as_bytes(std::span(&memory_.emplace_back(number), 1)));
        }
        return builder.build();
    }

    std::size_t restore_a() { return restorer_->restore(saved({{"a", 1}, {"b", 2}})); }

    static Variable over(const std::string& name, std::int32_t& number, const TensorType& type = scalar)
    {
        return {name, type, std::as_writable_bytes(std::span(&number, 1))};
    }

    std::int32_t& create(const std::string& name, const TensorType& type = scalar)
    {
        restorer_->create(over(name, memory_.emplace_back(0), type));
        return memory_.back();
    }

    /// Existing matched, consumed and non-trivial.
    [[nodiscard]] std::string checks(std::size_t position = 0) const
    {
        const RestoreStatus status = restorer_->status(position);
        return {status.existing_matched() ? 'y' : 'n', status.consumed() ? 'y' : 'n', status.nontrivial() ? 'y' : 'n'};
    }

    static RestoreOptions all_to_k(bool share = false)
    {
        return {[](std::string_view /*name*/) { return "k"; }, share};
    }

private slots:
    void init()
    {
        restorer_ = std::make_unique<Restorer>([this](const std::string& sentence) { warnings_.push_back(sentence); });
        warnings_.clear();
    }

    void cleanup() { restorer_.reset(); }

    void existingVariablesAreFilledAtOnceAndOthersOnCreation()
    {
        const std::int32_t& a = create("a");
        restore_a();
        QCOMPARE(a, 1);
        QCOMPARE(checks(), "yny");
        VERIFY_ERROR(restorer_->status(0).require_consumed(), ErrorKind::Conflict, "'b'");
        QCOMPARE(create("b"), 2);
        QCOMPARE(checks(), "yyy");
        create("z");
        QCOMPARE(checks(), "nny");
    }

    void theSavedValueTakesThePlaceOfTheInitializer()
    {
        restore_a();
        Names initialized;
        for (const std::string name : {"b", "z"}) {
            QCOMPARE(restorer_->create(over(name, memory_.emplace_back(0)),
                                       [&](auto /*data*/) { initialized.push_back(name); }),
                     name == "b");
        }
        QCOMPARE(initialized, Names{"z"});
    }

    void theNewestWinsAndTheOlderIsShadowed()
    {
        restore_a();
        restorer_->restore(saved({{"a", 10}, {"b", 20}}));
        QCOMPARE(create("a") + create("b"), 30);
        QCOMPARE(checks(1) + checks(0), "yyyynn");
        QCOMPARE(restorer_->status(0).paths(State::Shadowed), (Names{"a", "b"}));
        QCOMPARE(restorer_->status(0).keys[1].shadowed_by.value_or(9), 1U);
        VERIFY_ERROR(restorer_->status(0).require_consumed(), ErrorKind::Conflict, "shadows");
    }

    void anOlderCheckpointSuppliesWhatANewerLacksOrSkipped()
    {
        restore_a();
        restorer_->restore(saved({{"a", 100}}));
        restorer_->restore(CheckpointBuilder().placeholder("b", scalar).value("step", std::int64_t{7}).build());
        QCOMPARE(create("a") + create("b"), 102);
        QCOMPARE(restorer_->source_of("a").value_or(9) * 10 + restorer_->source_of("b").value_or(9), 10U);
        QVERIFY(restorer_->take_value("step") == Value(std::int64_t{7}) && !restorer_->take_value("step"));
        QCOMPARE(checks(0) + checks(1) + checks(2), "yyyyyyyyy");
    }

    void aVariableThatIsNotSavedIsUntouched()
    {
        create("a");
        create("b");
        const std::int32_t& z = create("z") = 5;
        restore_a();
        QCOMPARE(z, 5);
        QCOMPARE(checks(), "nny");
        VERIFY_ERROR(restorer_->status(0).require_existing_matched(), ErrorKind::Conflict, "'z'");
    }

    void nothingMatches()
    {
        restore_a();
        QCOMPARE(checks(), "ynn");
        create("q");
        QCOMPARE(checks(), "nnn");
        VERIFY_ERROR(restorer_->status(0).require_nontrivial(), ErrorKind::Conflict, "no variable matched");
    }

    void expectPartialSilencesOnlyTheWarning()
    {
        create("a");
        restorer_->expect_partial(restore_a());
        restorer_->restore(saved({{"c", 3}}));
        QCOMPARE(checks(), "yny");
        QCOMPARE(restorer_->pending_type("b").has_value(), true);
        restorer_.reset();
        QCOMPARE(warnings_.size(), 1U);
        QVERIFY(warnings_[0].find("'c'") != std::string::npos);
    }

    void aValueIsUsedOnce()
    {
        restorer_->restore(saved({{"b", 20}}));
        restore_a();
        std::int32_t& b = create("b");
        b = 77;
        restorer_->create(over("b", b));
        QCOMPARE(b, 77);
        QCOMPARE(create("b"), 0);
    }

    void aVariableIsRestoredWhenItIsAttachedAndItsSlotWithIt()
    {
        restorer_->restore(saved({{"m/l/k", 4}, {"m/l/k/momentum", 9}}));
        std::int32_t detached = 0;
        QVERIFY(restorer_->create(over("m/l/k", detached)));
        QCOMPARE(detached, 4);
        QCOMPARE(create("m/l/k/momentum", restorer_->pending_type("m/l/k/momentum").value()), 9);
        QVERIFY(!restorer_->pending_type("m/l/k/momentum") && !restorer_->pending_type("m/l/k/velocity"));
    }

    void aFailedRestoreChangesNothing()
    {
        const std::int32_t& a = create("a");
        create("b", {DType::Float32, {}});
        VERIFY_ERROR(restore_a(), ErrorKind::Conflict, "'b'", "float32[]", "int32[]");
        create("b", {DType::Int32, {1}});
        VERIFY_ERROR(restore_a(), ErrorKind::Conflict, "'b'", "int32[1]");
        QCOMPARE(a, 0);
        VERIFY_ERROR(restorer_->status(0), ErrorKind::Usage, "stack of 0");
    }

    void aFailedCreationLeavesTheValuePending()
    {
        create("a");
        restore_a();
        VERIFY_ERROR(create("b", {DType::Int32, {1}}), ErrorKind::Conflict, "int32[1]");
        QCOMPARE(checks(), "yny");
        QCOMPARE(create("b"), 2);
    }

    void oneVariableUnderTwoNames()
    {
        std::int32_t& both = create("a");
        restorer_->create(over("b", both));
        VERIFY_ERROR(restore_a(), ErrorKind::Conflict, "'a'", "'b'", "one variable");
        both = 5;
        const Scratch scratch;
        const auto tied = run_recipe(restorer_->to_save(false), scratch / "tied");
        restorer_->restore(tied);
        QCOMPARE(checks(), "yyy");

        init();
        restorer_->restore(tied);
        QCOMPARE(create("a") + create("b"), 10);
    }

    void aCheckpointThatChangedOrWentIsNoticed()
    {
        const Scratch scratch;
        create("a");
        restorer_->restore(run_recipe(saved({{"a", 1}, {"b", 2}}), scratch / "c"));
        save_checkpoint(saved({{"a", 7}, {"b", 8}}), scratch / "c", {.overwrite = true});
        VERIFY_ERROR(create("b"), ErrorKind::Corrupt, "'b'", "changed or gone");

        restorer_->restore(open_checkpoint(scratch / "c"));
        std::filesystem::remove_all(scratch / "c");
        VERIFY_ERROR(create("b"), ErrorKind::Corrupt, "'b'", "changed or gone");
        QCOMPARE(restorer_->status(1).paths(State::Pending), Names{"b"});
    }

    void savingWarnsOfPendingValuesOrCarriesThem()
    {
        create("a");
        restore_a();
        QCOMPARE(values_of<std::int32_t>(*restorer_->to_save(true), "b").at(0), 2);
        QVERIFY(warnings_.empty());
        QCOMPARE(restorer_->to_save(false)->checkpoint().leaves.size(), 1U);
        QVERIFY(warnings_.at(0).find("'b' are left out") != std::string::npos);
        create("b");
        VERIFY_ERROR(restorer_->to_save(true, all_to_k().key_of), ErrorKind::Conflict, "'a'", "'b'", "'k'");
    }

    void aMappingTurnsNamesIntoKeys()
    {
        restorer_->restore(saved({{"dense/kernel", 3}, {"other/w", 4}}), {without_prefix("net/")});
        QCOMPARE(create("net/dense/kernel") + create("other/w"), 7);
    }

    void twoVariablesOnOneKeyAreAConflictWheneverTheyAppear()
    {
        for (const int existing : {0, 1}) {
            init();
            const std::int32_t* x = existing == 1 ? &create("x") : nullptr;
            restorer_->restore(saved({{"k", 6}}), all_to_k());
            QCOMPARE(x != nullptr ? *x : create("x"), 6);
            VERIFY_ERROR(create("y"), ErrorKind::Conflict, "'x'", "'y'", "'k'", "mapping that was given");
        }
        init();
        const std::int32_t& x = create("x");
        const std::int32_t& y = create("y");
        VERIFY_ERROR(restorer_->restore(saved({{"k", 6}}), all_to_k()), ErrorKind::Conflict, "'x'", "'y'", "'k'");
        QCOMPARE(x + y, 0);
        restorer_->restore(saved({{"k", 6}}), all_to_k(true));
        QCOMPARE(x + y + create("z"), 18);
    }

    void aRankAsksForItsShard()
    {
        const std::vector<std::int32_t> whole{0, 1, 2, 3, 4, 5, 6, 7};
        const TensorType type{DType::Int32, {8}};
        restorer_->restore(CheckpointBuilder().tensor("w", type, view_of(whole)).build());
        std::vector<std::int32_t> shard(4);
        const auto data = std::as_writable_bytes(std::span(shard));
        VERIFY_ERROR(restorer_->create({"w", type, data}), ErrorKind::Usage, "32 bytes");
        restorer_->create(
            {"w", type, data, boxes_of_rank({.dimensions = {{{"ranks"}, {4, 4}}}}, Mesh::parse("2"), type.shape, 1)});
        QCOMPARE(shard, (std::vector{2, 3, 6, 7}));
    }

    void threadsTakeTurns()
    {
        std::map<std::string, std::int32_t> values;
        for (int i = 0; i < 400; ++i) {
            values[std::to_string(i)] = i;
        }
        const auto source = saved(values);
        std::vector<std::int32_t> filled(400, -1);
        {
            std::vector<std::jthread> threads;
            threads.reserve(4);
            for (int first = 0; first < 4; ++first) {
                threads.emplace_back([&, first] {
                    for (int i = first; i < 400; i += 4) {
                        restorer_->create(over(std::to_string(i), filled[i]));
                    }
                });
            }
            restorer_->restore(source);
        }
        for (int i = 0; i < 400; ++i) {
            QCOMPARE(filled[i], i);
        }
        QCOMPARE(checks(), "yyy");
    }
};

SHARDSCOPE_SUITE(RestorerTest)

} // namespace
} // namespace shardscope::test

#include "restorer_test.moc"
