#pragma once

#include "core/model/layout.hpp"

#include <functional>

namespace shardscope::test {

/// Runs a RapidCheck property with a fixed seed. Empty if it holds; else the shrunk counterexample.
std::string counterexample(int runs, const std::function<void()>& property);

/// The generators below are for use inside a property. Both bounds are included.
int draw(int low, int high);
Shape draw_shape(int max_size);
Box draw_box(const Shape& shape);
Mesh draw_mesh();

/// Fails the property unless `holds`.
void require(bool holds, const std::string& what);

} // namespace shardscope::test
