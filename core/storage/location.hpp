#pragma once

#include "core/model/say.hpp"

#include <compare>
#include <filesystem>
#include <memory>
#include <string>

namespace shardscope {

class Store;

/// The name of a file or folder in some Store, whether or not it exists.
/// In a sentence it is the file that the sentence is about.
class Location {
public:
    /// The empty local path.
    Location() : Location(std::string()) {}
    /// What text() gave, or what a person typed. Throws Unsupported for an address that no store serves.
    Location(const std::string& address);
    Location(const char* address) : Location(std::string(address)) {}
    Location(const std::filesystem::path& address) : Location(address.native()) {}
    Location(std::shared_ptr<const Store> store, std::string key) : store_(std::move(store)), key_(std::move(key)) {}

    [[nodiscard]] const Store& store() const { return *store_; }
    /// Its path within the store, with "/" between names.
    [[nodiscard]] const std::string& key() const { return key_; }
    /// The whole address, without any credential that it was typed with.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool empty() const { return key_.empty(); }

    /// "model.safetensors", "model" and ".safetensors". All are empty after a trailing slash.
    [[nodiscard]] std::string name() const;
    [[nodiscard]] std::string stem() const;
    [[nodiscard]] std::string extension() const;

    /// Without its last name, so that of a bare name is empty; see folder_of. The top of a store is its own parent.
    [[nodiscard]] Location parent() const;
    [[nodiscard]] bool is_top() const;

    /// A key that starts with "/" starts again from the top of the store.
    [[nodiscard]] Location operator/(std::string_view key) const;
    /// `extension` has its dot, or is empty.
    [[nodiscard]] Location with_extension(std::string_view extension) const;
    [[nodiscard]] Location with_suffix(std::string_view suffix) const { return {store_, key_ + std::string(suffix)}; }
    [[nodiscard]] Location without_trailing_slash() const;

    /// The same place from any working folder. Links are not followed.
    [[nodiscard]] Location absolute() const;
    /// With no ".", "name/.." or trailing slash, by its text alone.
    [[nodiscard]] Location normal() const;

    bool operator==(const Location& other) const { return (*this <=> other) == 0; }
    std::strong_ordering operator<=>(const Location& other) const;

private:
    std::shared_ptr<const Store> store_;
    std::string key_;
};

template <std::same_as<Location> Exactly>
Message as_message(const Exactly& location)
{
    return file_name(location.text());
}

/// The folder that holds `file`; "." for a bare name.
Location folder_of(const Location& file);

/// `folder`/`name`, for a name found inside a checkpoint. Throws Corrupt if it is absolute or climbs out.
Location member_path(const Location& folder, std::string_view name);

} // namespace shardscope
