#include "core/storage/location.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/stores.hpp"

#include <algorithm>

namespace shardscope {

namespace fs = std::filesystem;

Location::Location(const std::string& address) : Location(locate(address)) {}

std::string Location::text() const
{
    return store_->address_of(key_);
}

std::string Location::name() const
{
    return key_.substr(key_.rfind('/') + 1);
}

std::string Location::stem() const
{
    return fs::path(name()).stem();
}

std::string Location::extension() const
{
    return fs::path(name()).extension();
}

Location Location::parent() const
{
    return {store_, fs::path(key_).parent_path()};
}

bool Location::is_top() const
{
    return key_.find_first_not_of('/') == std::string::npos;
}

Location Location::operator/(std::string_view key) const
{
    if (key_.empty() || key.starts_with('/')) {
        return {store_, std::string(key)};
    }
    return {store_, fmt::format("{}{}{}", key_, key_.ends_with('/') ? "" : "/", key)};
}

Location Location::with_extension(std::string_view extension) const
{
    return {store_, fs::path(key_).replace_extension(extension)};
}

Location Location::without_trailing_slash() const
{
    return key_.ends_with('/') ? parent() : *this;
}

Location Location::absolute() const
{
    // Only local keys can be relative.
    std::error_code ignored; // A working folder that was deleted has no name.
    return key_.starts_with('/') ? *this : Location(store_, fs::current_path(ignored) / key_);
}

Location Location::normal() const
{
    return Location(store_, fs::path(key_).lexically_normal()).without_trailing_slash();
}

std::strong_ordering Location::operator<=>(const Location& other) const
{
    const auto order = store_->address() <=> other.store_->address();
    return order != 0 ? order : fs::path(key_).compare(other.key_) <=> 0;
}

Location folder_of(const Location& file)
{
    const Location parent = file.parent();
    return parent.empty() ? "." : parent;
}

Location member_path(const Location& folder, std::string_view name)
{
    if (name.empty() || name.starts_with('/') || name.find('\0') != std::string_view::npos ||
        std::ranges::count(split(name, '/'), "..") > 0) {
        fail(ErrorKind::Corrupt, "{}: it names the file '{}', which is not inside the checkpoint's folder", folder,
             name);
    }
    return folder / name;
}

} // namespace shardscope
