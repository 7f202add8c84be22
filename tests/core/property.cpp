#include "tests/core/property.hpp"

#include <rapidcheck.h>

#include <sstream>

namespace shardscope::test {

std::string counterexample(int runs, const std::function<void()>& property)
{
    rc::detail::TestParams parameters;
    parameters.seed = 20261225;
    parameters.maxSuccess = runs;
    const auto result = rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata{}, parameters);
    std::ostringstream text;
    if (!result.is<rc::detail::SuccessResult>()) {
        rc::detail::printResultMessage(result, text);
    }
    return text.str();
}

int draw(int low, int high)
{
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

Shape draw_shape(int max_size)
{
    Shape shape(draw(0, 7) == 0 ? 0 : draw(1, 3));
    for (auto& size : shape) {
        size = draw(0, max_size);
    }
    return shape;
}

Box draw_box(const Shape& shape)
{
    Box box = Box::whole(shape);
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] > 0 && draw(0, 2) > 0) {
            box.offset[d] = draw(0, static_cast<int>(shape[d] - 1));
            box.shape[d] = draw(1, static_cast<int>(shape[d] - box.offset[d]));
        }
    }
    return box;
}

Mesh draw_mesh()
{
    std::vector<MeshAxis> axes(draw(1, 3));
    for (std::size_t i = 0; i < axes.size(); ++i) {
        axes[i] = {std::string(1, static_cast<char>('a' + i)), draw(1, axes.size() == 1 ? 7 : 3)};
    }
    return Mesh(axes);
}

void require(bool holds, const std::string& what)
{
    if (!holds) {
        RC_FAIL(what);
    }
}

} // namespace shardscope::test
