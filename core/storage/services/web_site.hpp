#pragma once

#include "core/storage/remote/http.hpp"
#include "core/storage/remote/service.hpp"

#include <mutex>
#include <set>

namespace shardscope::remote {

/// The files of one web server. It keeps the credentials that addresses were typed with, so that no Location has to.
class WebSite final : public Service {
public:
    using Service::Service;

    /// Notes that a person, or a checkpoint's location, named `key`. `signed_target` is the path and query to ask for
    /// in its place, and `user` is "NAME:PASSWORD"; each may be empty.
    void note_named(const std::string& key, const std::string& signed_target, const std::string& user);

    /// Whether it is worth asking for a listing of `key`.
    [[nodiscard]] bool may_be_folder(const std::string& key) const;

    /// Only names, and of files that may not exist: the links of the folder's index page, if it has one, and the names
    /// by which checkpoints are known.
    [[nodiscard]] Page list(const std::string& prefix, Depth depth, const std::string& page) const override;
    [[nodiscard]] std::optional<Object> head(const std::string& key) const override;
    void read(const Object& object, std::uint64_t offset_bytes, std::span<std::byte> out) const override;

private:
    [[nodiscard]] Call call(const std::string& key, const Headers& headers = {}) const;
    [[noreturn]] void explain(const std::string& key, const Response& response) const;

    mutable std::mutex mutex_;
    std::string user_;
    std::map<std::string, std::string> signed_targets_;
    /// The named keys, all that lie above them, and those that answered as folders do.
    mutable std::set<std::string> possible_folders_;
};

} // namespace shardscope::remote
