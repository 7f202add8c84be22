#include "core/formats/memory_source.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

namespace shardscope::test {
namespace {

/// Its optimizer numbers the parameters in another order than the model has them, as one with several groups does.
Plan resizing(const std::vector<std::string>& words)
{
    const std::vector<float> zeros(6);
    const TensorType table{DType::Float32, {3, 2}};
    const TensorType norm{DType::Float32, {6}};
    const SourcePtr source = CheckpointBuilder()
                                 .tensor("model/embed", table, view_of(zeros))
                                 .tensor("model/norm", norm, view_of(zeros))
                                 .leaf({.path = "model/head", .type = table, .tied_to = "model/embed"}, view_of(zeros))
                                 .tensor("optimizer/state/0/exp_avg", table, view_of(zeros))
                                 .tensor("optimizer/state/1/exp_avg", table, view_of(zeros))
                                 .tensor("optimizer/state/2/exp_avg", norm, view_of(zeros))
                                 .build();
    return make_plan(source->checkpoint(), recipe_of(words));
}

class SideEffectsTest : public QObject {
    Q_OBJECT

private slots:
    void numberedMomentsFollowIfAllOfTheirShapeIsResized()
    {
        const Plan plan = resizing({"--resize", "model/embed=5,-", "--resize", "model/head=5,-"});
        for (const char* moment : {"optimizer/state/0/exp_avg", "optimizer/state/1/exp_avg"}) {
            QCOMPARE(plan.target.leaves[plan.target.find(moment)].type->shape, (Shape{5, 2}));
        }
        QVERIFY(plan.warnings.empty());
    }

    void aTwinOrMomentsThatKeepTheirShapeAreNamed()
    {
        QVERIFY(join(resizing({"--resize", "model/embed=5,-"}).warnings, "").find("'model/head', which is tied") !=
                std::string::npos);
        const Plan plan = resizing({"--resize", "model/embed=5,-", "--skip", "model/head"});
        QVERIFY(join(plan.warnings, "").find("numbered moments") != std::string::npos);
    }
};

SHARDSCOPE_SUITE(SideEffectsTest)

} // namespace
} // namespace shardscope::test

#include "side_effects_test.moc"
