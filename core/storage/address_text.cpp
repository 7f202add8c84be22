#include "core/storage/address_text.hpp"

#include "core/model/address.hpp"
#include "core/model/error.hpp"
#include "core/storage/remote/addresses.hpp"

namespace shardscope {

std::string with_credential_aside(std::string_view typed)
{
    std::string bare = without_secrets(typed);
    try {
        if (bare != typed) {
            remote::locate_remote(std::string(typed));
        }
    } catch (const Error&) {
        return bare; // Opening it says what is wrong with it.
    }
    return bare;
}

std::string familiar_name(const Location& location)
{
    if (!location.is_top()) {
        return location.without_trailing_slash().name();
    }
    std::string address = location.store().address();
    if (scheme_of(address) == "hf") {
        address = address.substr(0, address.find('@'));
    }
    return address.substr(address.rfind('/') + 1);
}

std::string text_within(std::string_view folder, std::string_view name)
{
    return std::filesystem::path(folder) / name;
}

std::string text_above(std::string_view path)
{
    const std::size_t key_start =
        is_address(path) ? std::min(path.find('/', scheme_of(path).size() + 3), path.size()) : 0;
    const auto key = std::filesystem::path(path.substr(key_start)).lexically_normal();
    return std::string(path.substr(0, key_start)) +
           (key.has_filename() ? key : key.parent_path()).parent_path().native();
}

} // namespace shardscope
