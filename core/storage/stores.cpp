#include "core/storage/stores.hpp"

#include "core/model/fail.hpp"
#include "core/storage/archive/archive_store.hpp"
#include "core/storage/local/local_store.hpp"

#include <sys/stat.h>

#include <map>
#include <mutex>

namespace shardscope {
namespace {

struct AddedStores {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<const Store>> by_address;
};

AddedStores& added_stores()
{
    static AddedStores instance;
    return instance;
}

} // namespace

Location locate(const std::string& address)
{
    const std::size_t scheme_end = address.find("://");
    if (scheme_end == 0 || scheme_end == std::string::npos || address.find('/') < scheme_end) {
        // Only the system can tell that a name within the path is a file, and it does so in one call.
        struct stat ignored{};
        const bool passes_a_file =
            address.find('/', 1) != std::string::npos && ::stat(address.c_str(), &ignored) != 0 && errno == ENOTDIR;
        auto member = passes_a_file ? locate_in_archive(address) : std::nullopt;
        return member ? *std::move(member) : Location(local_store(), address);
    }
    const std::size_t key_start = std::min(address.find('/', scheme_end + 3), address.size());
    auto& [mutex, by_address] = added_stores();
    const std::scoped_lock lock(mutex);
    const auto found = by_address.find(address.substr(0, key_start));
    if (auto store = found == by_address.end() ? nullptr : found->second.lock()) {
        return {std::move(store), key_start == address.size() ? "/" : address.substr(key_start)};
    }
    // Only the scheme is shown, since the rest of an address can hold a password or a signature.
    fail(ErrorKind::Unsupported, "{}:// addresses are not supported; give the path of a local or mounted copy",
         address.substr(0, scheme_end));
}

void add_store(const std::shared_ptr<const Store>& store)
{
    auto& [mutex, by_address] = added_stores();
    const std::scoped_lock lock(mutex);
    by_address[store->address()] = store;
}

} // namespace shardscope
