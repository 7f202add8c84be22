#pragma once

#include "core/storage/remote/transfer.hpp"
#include "core/storage/services/aws_settings.hpp"

namespace shardscope::remote {

/// Adds Signature Version 4 for S3, over the host, the body and the headers that the request has so far, but
/// for conditions, which caches rewrite. The path and the query of its URL must be canonical, as percent_encoded and
/// query_text make them.
void sign_for_s3(Request& request, const AwsKeys& keys, const std::string& region, std::time_t now);

} // namespace shardscope::remote
