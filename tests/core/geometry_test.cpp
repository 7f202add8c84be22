#include "core/formats/chunks/stored_source.hpp"
#include "core/model/box_index.hpp"
#include "core/model/slabs.hpp"
#include "tests/core/property.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <numeric>

namespace shardscope::test {
namespace {

class GeometryTest : public QObject {
    Q_OBJECT

private slots:
    void slabsFollowEachOtherInCOrder()
    {
        const auto property = [] {
            const Box box = draw_box(draw_shape(9));
            const int most = draw(1, 100);
            std::int64_t position = 0;
            for (SlabWalker slabs(box, most); const auto slab = slabs.next();) {
                require(box.position_of(slab->offset) == position && is_one_run(slab->shape, box.shape), "in order");
                require(slab->element_count() <= most, "small enough");
                position += slab->element_count();
            }
            require(position == box.element_count(), "complete");
        };
        QCOMPARE(counterexample(300, property), "");
    }

    void flatRangesBecomeBoxes()
    {
        const std::vector<Box> expected{
            {{0, 1, 2}, {1, 1, 2}}, {{0, 2, 0}, {1, 1, 4}}, {{1, 0, 0}, {1, 3, 4}}, {{2, 0, 0}, {1, 1, 1}}};
        QVERIFY(boxes_of_flat_range({3, 3, 4}, 6, 25) == expected);
    }

    void theIndexFindsWhatAScanFinds()
    {
        const auto property = [] {
            const Shape shape = draw_shape(30);
            std::vector<Box> boxes(draw(0, 60));
            std::ranges::generate(boxes, [&] { return draw_box(shape); });
            const Box region = draw_box(shape);
            std::vector<std::size_t> scanned;
            for (std::size_t i = 0; i < boxes.size(); ++i) {
                if (overlaps(boxes[i], region)) {
                    scanned.push_back(i);
                }
            }
            require(BoxIndex(boxes).overlapping(region) == scanned, "same boxes");
        };
        QCOMPARE(counterexample(100, property), "");
    }

    void gapsAndOverlapsAreNamed()
    {
        const Box top{{0, 0}, {2, 4}};
        QCOMPARE(coverage_fault({6, 4}, std::array{top, Box{{4, 0}, {2, 4}}}).value_or(""),
                 "nothing holds [2:4, 0:4] of the shape [6, 4]");
        QCOMPARE(coverage_fault({3, 4}, std::array{top, Box{{1, 0}, {1, 4}}}).value_or(""),
                 "the parts [0:2, 0:4] and [1:2, 0:4] overlap");
        QVERIFY(!coverage_fault({3, 4}, std::array{top, Box{{2, 0}, {1, 4}}, Box{{3, 0}, {0, 4}}}));
    }

    void anySliceOfAnyStridedViewIsRead()
    {
        const auto storage = noise(std::size_t{8} << 20U);
        const auto property = [&] {
            const std::array dtypes{DType::UInt8, DType::Float16, DType::Float32, DType::Int64, DType::Complex128};
            const TensorType type{dtypes[draw(0, 4)], draw_shape(40)};
            const std::array choices{0, 1, 2, 40, 41, 1600, 4000};
            Shape strides(type.shape.size());
            std::ranges::generate(strides, [&] { return choices[draw(0, 6)]; });
            SourceBuilder builder("test", "test");
            builder.add({.path = "w", .type = type}, Chunk{borrowed_bytes("storage", storage), 3, strides});

            const Box box = draw_box(type.shape);
            std::vector<std::byte> expected;
            for (SlabWalker elements(box, 1); const auto element = elements.next();) {
                const auto position =
                    std::inner_product(strides.begin(), strides.end(), element->offset.begin(), std::int64_t{0});
                std::copy_n(&storage[3 + position * item_bytes(type.dtype)], item_bytes(type.dtype),
                            std::back_inserter(expected));
            }
            require(std::move(builder).build()->read("w", box) == expected, "same elements");
        };
        QCOMPARE(counterexample(300, property), "");
    }
};

SHARDSCOPE_SUITE(GeometryTest)

} // namespace
} // namespace shardscope::test

#include "geometry_test.moc"
