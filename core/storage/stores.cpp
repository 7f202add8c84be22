#include "core/storage/stores.hpp"

#include "core/model/address.hpp"
#include "core/storage/archive/archive_store.hpp"
#include "core/storage/local/local_store.hpp"
#include "core/storage/remote/addresses.hpp"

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

std::shared_ptr<const Store> added_store(const std::string& address)
{
    auto& [mutex, by_address] = added_stores();
    const std::scoped_lock lock(mutex);
    const auto found = by_address.find(address);
    return found == by_address.end() ? nullptr : found->second.lock();
}

} // namespace

Location locate(const std::string& address)
{
    const std::string_view scheme = scheme_of(address);
    if (scheme.empty()) {
        // Only the system can tell that a name within the path is a file, and it does so in one call.
        struct stat ignored{};
        const bool passes_a_file =
            address.find('/', 1) != std::string::npos && ::stat(address.c_str(), &ignored) != 0 && errno == ENOTDIR;
        auto member = passes_a_file ? locate_in_archive(address) : std::nullopt;
        return member ? *std::move(member) : Location(local_store(), address);
    }
    const std::size_t key_start = std::min(address.find('/', scheme.size() + 3), address.size());
    if (auto store = added_store(address.substr(0, key_start))) {
        return {std::move(store), key_start == address.size() ? "/" : address.substr(key_start)};
    }
    const Location location = remote::locate_remote(address);
    return locate_in_distant_archive(location).value_or(location);
}

void add_store(const std::shared_ptr<const Store>& store)
{
    auto& [mutex, by_address] = added_stores();
    const std::scoped_lock lock(mutex);
    std::erase_if(by_address, [](const auto& known) { return known.second.expired(); });
    by_address[store->address()] = store;
}

} // namespace shardscope
