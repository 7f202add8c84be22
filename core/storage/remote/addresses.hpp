#pragma once

#include "core/storage/store.hpp"

#include <functional>

namespace shardscope::remote {

/// For hf://, https://, http://, s3:// and gs://. Asks nothing of the network. Throws Unsupported for another scheme,
/// and Usage for a malformed address.
Location locate_remote(const std::string& address);

/// The one store of this process for `address`, as long as the environment's `variables` stay as they are.
std::shared_ptr<const Store> store_for(const std::string& address, std::span<const char* const> variables,
                                       const std::function<std::shared_ptr<const Store>()>& create);

// These are defined in storage/services. `rest` is what follows "://".
Location locate_on_hub(std::string_view rest);
Location locate_on_web(std::string_view scheme, std::string_view rest);
Location locate_in_s3(const std::string& bucket, const std::string& key);
Location locate_in_gcs(const std::string& bucket, const std::string& key);

} // namespace shardscope::remote
