#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/torch/torch.hpp"

/// NumPy's own pickles, whose data lies inside the pickle. Other dtypes than those named are left as inert objects.
namespace shardscope::torch {

/// The one object of a 0-d array of objects, or the list of those of a 1-d one.
std::optional<pickle::Node> objects_of_array(pickle::Node node);

/// A NumPy or JAX array of numbers. `file_name` is for messages.
std::optional<SavedTensor> numpy_array(pickle::Node node, const Message& file_name);

/// A real number, bool or string as a value leaf that lacks its path.
std::optional<Leaf> numpy_scalar(pickle::Node node);

} // namespace shardscope::torch
