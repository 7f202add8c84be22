#pragma once

#include <ctime>
#include <map>
#include <mutex>
#include <string>

namespace shardscope::remote {

struct AwsKeys {
    /// Empty for anonymous requests.
    std::string id;
    std::string secret;
    std::string token;

    bool operator==(const AwsKeys&) const = default;
};

/// What AWS's own tools take from the environment, ~/.aws/credentials and ~/.aws/config. Throws Denied for settings
/// that are of no use. Safe from any thread.
class AwsSettings {
public:
    /// Both are empty if they are not set.
    [[nodiscard]] std::string endpoint() const;
    [[nodiscard]] std::string region() const;
    [[nodiscard]] std::string certificates() const;

    /// Fetched anew shortly before they expire.
    [[nodiscard]] AwsKeys keys() const;
    /// After a server has refused `used`: whether there are other keys by now.
    bool renew(const AwsKeys& used) const;

private:
    using Profile = std::map<std::string, std::string>;

    [[nodiscard]] std::string setting(std::initializer_list<const char*> variables, const std::string& name) const;
    // These need the lock.
    Profile& profile() const;
    void load_keys() const;
    void run_credential_process(const std::string& command) const;

    mutable std::mutex mutex_;
    mutable std::uint64_t epoch_ = UINT64_MAX;
    mutable Profile profile_;
    mutable AwsKeys keys_;
    /// Those of a process are kept until then.
    mutable std::time_t renew_at_ = 0;
};

} // namespace shardscope::remote
