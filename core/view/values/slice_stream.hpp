#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/inspect/values/value_export.hpp"
#include "core/model/slabs.hpp"

#include <cstdint>
#include <string>

namespace shardscope {

/// The bytes of the file that export_slice writes, a part at a time, for a face that has no file to write to.
class SliceStream {
public:
    SliceStream(LeafSlice subject, SliceFormat format);
    SliceStream(const SliceStream&) = delete;
    SliceStream& operator=(const SliceStream&) = delete;

    /// A few MiB at most, and empty at the end. Throws for damage, which a checksum may show only at the end.
    std::string next();

private:
    LeafSlice subject_;
    SliceFormat format_;
    TensorReader reader_;
    Buffer scratch_;
    TensorCursor cursor_;
    SlabWalker slabs_;
    std::string header_;
    std::int64_t column_ = 0;
};

/// "model_norm_weight": only ASCII letters, digits and `_`.
std::string export_stem(const Leaf& leaf);

/// That the file has another dtype than the tensor, or nothing.
std::string export_note(DType dtype, SliceFormat format);

} // namespace shardscope
