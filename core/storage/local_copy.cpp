#include "core/storage/local_copy.hpp"

#include "core/storage/local/system.hpp"
#include "core/storage/output_file.hpp"

#include <unistd.h>

#include <cstdlib>

namespace shardscope {

LocalCopy::LocalCopy(const ByteSource& bytes) : path_(std::filesystem::temp_directory_path() / "shardscope-XXXXXX")
{
    if (!Descriptor(::mkstemp(path_.data()))) {
        fail_system("create", path_, errno);
    }
    try {
        write_copy(path_, bytes);
    } catch (...) {
        ::unlink(path_.c_str());
        throw;
    }
}

LocalCopy::~LocalCopy()
{
    ::unlink(path_.c_str());
}

} // namespace shardscope
