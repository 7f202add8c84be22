#include "core/formats/memory_source.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/plan_json.hpp"
#include "core/plan/planner.hpp"
#include "core/run/engine/piece_reader.hpp"
#include "tests/core/property.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"
#include <deque>
#include <numeric>

namespace shardscope::test {
namespace {

using Words = std::vector<std::string>;
using Ints = std::vector<std::int32_t>;

/// A tensor changed element by element, the slow and plain way.
struct Array {
    Shape shape;
    Ints values;

    static Array counting(const Shape& shape, int first = 1)
    {
        Array array{shape, Ints(element_count(shape))};
        std::iota(array.values.begin(), array.values.end(), first);
        return array;
    }

    /// Zero outside.
    [[nodiscard]] std::int32_t at(const Shape& index) const
    {
        return Box{index, Shape(index.size(), 1)}.lies_within(shape) ? values[Box::whole(shape).position_of(index)] : 0;
    }

    static Array of(const Shape& shape, const std::function<std::int32_t(Shape)>& element)
    {
        Array array{shape};
        for (SlabWalker elements(Box::whole(shape), 1); const auto box = elements.next();) {
            array.values.push_back(element(box->offset));
        }
        return array;
    }
};

/// Changes `array`, and gives the options that do the same to the leaf "w".
Words draw_edit(Array& array)
{
    const Array before = array;
    const int dimensions = static_cast<int>(before.shape.size());
    Shape numbers = before.shape;
    const auto d = static_cast<std::size_t>(draw(0, dimensions - 1));
    switch (draw(0, 3)) {
    case 0: {
        Shape axes(dimensions);
        std::iota(axes.begin(), axes.end(), 0);
        for (int i = 0; i < dimensions; ++i) {
            std::swap(axes[i], axes[draw(i, dimensions - 1)]);
            numbers[i] = before.shape[axes[i]];
        }
        array = Array::of(numbers, [&](const Shape& index) {
            Shape old(dimensions);
            for (int i = 0; i < dimensions; ++i) {
                old[axes[i]] = index[i];
            }
            return before.at(old);
        });
        return {"--transpose", "w=" + join(axes, ",")};
    }
    case 1:
        array.shape.assign(draw(1, 4), 1);
        for (std::int64_t left = std::ssize(array.values), factor = 2; left > 1; factor += left % factor == 0 ? 0 : 1) {
            if (left % factor == 0) {
                array.shape[draw(0, static_cast<int>(array.shape.size()) - 1)] *= factor;
                left /= factor;
            }
        }
        return {"--reshape", "w=" + join(array.shape, ",")};
    case 2:
        numbers[d] = draw(1, static_cast<int>(numbers[d]) + 2);
        array = Array::of(numbers, [&](const Shape& index) { return before.at(index); });
        return {"--resize", "w=" + join(numbers, ",")};
    default:
        const int first = draw(0, static_cast<int>(numbers[d]));
        array = Array::of(numbers, [&](Shape index) {
            index[d] = (index[d] + first) % numbers[d];
            return before.at(index);
        });
        const std::string along = "w=" + std::to_string(d);
        return {"--split", along + ":a@" + std::to_string(first) + ",b@" + std::to_string(numbers[d] - first),
                "--concat", along + ":b,a"};
    }
}

/// What the executor makes of a plan's first entry, in slabs of a few elements, with no checker in the way.
Ints executed(const Plan& plan, const SourcePtr& source)
{
    const TensorType& type = *plan.target.leaves[0].type;
    Ints values(element_count(type.shape));
    PieceReader reader(std::array{source.get()}, type, plan.entries[0].pieces);
    WorkerMemory memory;
    PieceReader::Cursor cursor(reader, memory, 0);
    auto rest = std::as_writable_bytes(std::span(values));
    for (SlabWalker slabs(Box::whole(type.shape), draw(1, 40)); const auto slab = slabs.next();) {
        cursor.read(*slab, rest.first(slab->element_count() * 4));
        rest = rest.subspan(slab->element_count() * 4);
    }
    return values;
}

class ShapeRulesTest : public QObject {
    Q_OBJECT

    std::deque<Array> arrays_;

    SourcePtr tree(const std::vector<std::pair<std::string, Array>>& tensors)
    {
        CheckpointBuilder builder;
        for (const auto& [path, array] : tensors) {
            builder.tensor(path, {DType::Int32, array.shape}, view_of(arrays_.emplace_back(array).values));
        }
        return builder.build();
    }

    static std::string result(const SourcePtr& source, const Words& words)
    {
        const Scratch scratch;
        const auto written = run_recipe(source, scratch / "out", words, {.verify = true});
        Words leaves;
        for (const Leaf& leaf : written->checkpoint().leaves) {
            const Ints values = values_of<std::int32_t>(*written, leaf.path);
            leaves.push_back(leaf.path + describe(leaf.type->shape) + "=" +
                             join(Shape(values.begin(), values.end()), ","));
        }
        return join(leaves, " ");
    }

private slots:
    void anyChainOfRulesIsCarriedOutAndProved()
    {
        int caught = 0;
        const auto property = [&] {
            Shape shape(draw(1, 3));
            std::ranges::generate(shape, [] { return draw(1, 6); });
            Array expected = Array::counting(shape);
            const auto source = tree({{"w", expected}});
            Words words;
            for (int left = draw(1, 4); left > 0; --left) {
                std::ranges::move(draw_edit(expected), std::back_inserter(words));
            }
            Plan plan = plan_from_json(plan_to_json({make_plan(source->checkpoint(), recipe_of(words)), "out"})).plan;
            const auto passes = [&] { return check_plan(plan, std::array{&source->checkpoint()}).passed(); };
            require(passes() && executed(plan, source) == expected.values, join(words, " "));

            // A mutant that still reads valid boxes passes just if it gives the same elements.
            Piece& piece = plan.entries[0].pieces[draw(0, static_cast<int>(plan.entries[0].pieces.size()) - 1)];
            if (piece.is_fill || draw(0, 3) == 0) {
                piece = {.to = piece.to, .is_fill = true};
            } else if (draw(0, 1) == 0) {
                piece.axes.resize(shape.size());
                std::iota(piece.axes.begin(), piece.axes.end(), 0);
                std::swap(piece.axes.back(), piece.axes[draw(0, static_cast<int>(shape.size()) - 1)]);
            } else {
                piece.from.offset.back() = draw(0, static_cast<int>(shape.back() - piece.from.shape.back()));
            }
            caught += passes() ? 0 : 1;
            require(passes() == (executed(plan, source) == expected.values), "a mutant of " + join(words, " "));
        };
        QCOMPARE(counterexample(1000, property), "");
        QVERIFY(caught > 200);
    }

    void scannedLayersAreUnstackedAndStackedAgain()
    {
        const auto scanned = tree({{"p/layers/kernel", Array::counting({2, 1, 2})}});
        const Words unstack{"--unstack", "layers=0:layers.{}", "--transpose", "*kernel=1,0",
                            "--rename",  "/kernel$=.weight",   "--ranks",     "2"};
        QCOMPARE(result(scanned, unstack), "p/layers.0.weight[2, 1]=1,2 p/layers.1.weight[2, 1]=3,4");
        const auto layers = tree(
            {{"h.1.w", Array::counting({2}, 3)}, {"h.0.w", Array::counting({2})}, {"head.w", Array::counting({1})}});
        QCOMPARE(result(layers, {"--stack", "h=1:h.{}"}), "h.w[2, 2]=1,3,2,4 head.w[1]=1");
    }

    void fusedTensorsAreSplitAndJoined()
    {
        QCOMPARE(result(tree({{"a.qkv.w", Array::counting({6})}}), {"--split", "qkv=0:q,k,v"}),
                 "a.q.w[2]=1,2 a.k.w[2]=3,4 a.v.w[2]=5,6");
        QCOMPARE(result(tree({{"up", Array::counting({2, 1})}, {"gate", Array::counting({2, 2}, 5)}}),
                        {"--concat", "both=1:gate,up"}),
                 "both[2, 3]=5,6,1,7,8,2");
    }

    void aLargeTransposeStreamsWithinASmallBudget()
    {
        const Scratch scratch;
        const Array saved = Array::counting({700, 900});
        const auto native = run_recipe(tree({{"w", saved}}), scratch / "saved", {"--ranks", "3"});
        const auto turned =
            run_recipe(native, scratch / "turned", {"--transpose", "w=1,0", "--resize", "w=901", "--cast", "w=int64"},
                       {.work = {.memory_bytes = 1 << 20}});
        const auto values = values_of<std::int64_t>(*turned, "w");
        for (std::size_t i = 0; i < values.size(); ++i) {
            QCOMPARE(values[i], i < saved.values.size() ? saved.values[i % 700 * 900 + i / 700] : 0);
        }
        QCOMPARE(describe_layout(turned->checkpoint().leaves[0]), "cut on dim 1");
    }

    void rulesThatDoNotFit()
    {
        const auto source =
            tree({{"h.0.w", Array::counting({2, 3})}, {"h.2.w", Array::counting({2, 3})}, {"q", Array::counting({2})}});
        VERIFY_ERROR(result(source, {"--transpose", "*=1,0"}), ErrorKind::Conflict, "'q'", "int32[2]", "2 dimensions");
        VERIFY_ERROR(result(source, {"--reshape", "h=4,-1"}), ErrorKind::Conflict, "'h.0.w'", "6 elements");
        VERIFY_ERROR(result(source, {"--split", "w=1:a,b"}), ErrorKind::Conflict, "'h.0.w'", "--split");
        VERIFY_ERROR(result(source, {"--stack", "h=0:h.{}"}), ErrorKind::Conflict, "'h.w'", "'h.1.w'");
        VERIFY_ERROR(result(source, {"--concat", "qk=0:q,k"}), ErrorKind::Conflict, "'qk'", "'k'");
        VERIFY_ERROR(result(source, {"--unstack", "layers=0:layers.{}"}), ErrorKind::Usage, "matches nothing");
        VERIFY_ERROR(result(source, {"--resize", "q=like"}), ErrorKind::Usage, "--like");
        VERIFY_ERROR(recipe_of({"--transpose", "w=1,1"}), ErrorKind::Usage, "'w=1,1'");
    }
};

SHARDSCOPE_SUITE(ShapeRulesTest)

} // namespace
} // namespace shardscope::test

#include "shape_rules_test.moc"
