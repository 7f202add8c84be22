#pragma once

#include "core/storage/location.hpp"

namespace shardscope {

/// A whole file of another store, copied into the temporary folder for a library that needs a path. It is removed with
/// this object.
class LocalCopy {
public:
    explicit LocalCopy(const Location& file);
    LocalCopy(const LocalCopy&) = delete;
    LocalCopy& operator=(const LocalCopy&) = delete;
    ~LocalCopy();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
};

} // namespace shardscope
