#include "core/storage/store.hpp"

#include "core/model/fail.hpp"
#include "core/storage/staging.hpp"

namespace shardscope {
namespace {

[[noreturn]] void fail_read_only(const Location& location)
{
    fail(Cause::Unsupported, "cannot write {}: such addresses can only be read; choose another destination", location);
}

} // namespace

std::vector<std::string> Store::names(const Location& folder) const
{
    std::vector<std::string> found;
    for (StoreEntry& entry : list(folder)) {
        found.push_back(std::move(entry.name));
    }
    return found;
}

void Store::check_publishing(const Location& destination, bool /*is_folder*/) const
{
    fail_read_only(destination);
}

std::unique_ptr<Staging> Store::stage(const Location& destination, const StagingTerms& /*terms*/) const
{
    fail_read_only(destination);
}

std::optional<Location> Store::find_staged(const Location& destination, const std::string& /*id*/,
                                           const StagingTerms& /*terms*/) const
{
    fail_read_only(destination);
}

std::unique_ptr<ByteSink> Store::create(const Location& file, std::uint64_t /*size_bytes*/) const
{
    fail_read_only(file);
}

void Store::remove(const Location& location) const
{
    fail_read_only(location);
}

void Store::create_folder(const Location& folder) const
{
    fail_read_only(folder);
}

} // namespace shardscope
