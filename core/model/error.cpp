#include "core/model/error.hpp"

#include "core/model/text.hpp"

namespace shardscope {

Error::Error(ErrorKind kind, std::string_view sentence) : std::runtime_error(printable(sentence)), kind_(kind) {}

} // namespace shardscope
