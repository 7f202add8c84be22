#pragma once

#include "core/storage/byte_source.hpp"

namespace shardscope {

/// Bytes copied into the temporary folder, for a reader that needs a path or must jump about. It is removed with
/// this object.
class LocalCopy {
public:
    explicit LocalCopy(const ByteSource& bytes);
    LocalCopy(const LocalCopy&) = delete;
    LocalCopy& operator=(const LocalCopy&) = delete;
    ~LocalCopy();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
};

} // namespace shardscope
