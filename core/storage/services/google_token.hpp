#pragma once

#include <ctime>
#include <mutex>
#include <string>

namespace shardscope::remote {

/// An access token for Cloud Storage: that of the environment, or one obtained with the application default
/// credentials of a service account or a user. Throws Denied. Safe from any thread.
class GoogleToken {
public:
    /// Empty if there are no credentials. It is renewed shortly before it expires.
    [[nodiscard]] std::string get() const;
    /// After a server has refused `used`: whether there is another, which is not one just obtained.
    bool renew(const std::string& used) const;

private:
    void obtain() const;

    mutable std::mutex mutex_;
    mutable std::string token_;
    mutable std::time_t obtained_at_ = 0;
    mutable std::time_t renew_at_ = 0;
};

} // namespace shardscope::remote
