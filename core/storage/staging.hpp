#pragma once

#include "core/storage/files.hpp"

#include <functional>

namespace shardscope {

/// Ends the name of the hidden folder in which jobs write.
inline constexpr std::string_view staging_suffix = ".shardscope-tmp";

/// A place of one job's own, in which it builds the new content of a destination; see Store::stage. What is neither
/// published nor kept is removed with this object, or after a kill by the next Staging for that destination.
class Staging {
public:
    Staging() = default;
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    virtual ~Staging() = default;

    /// 16 random hexadecimal digits.
    [[nodiscard]] virtual std::string id() const = 0;

    /// Where to create the new file or folder. It has the destination's name.
    [[nodiscard]] virtual Location path() const = 0;

    /// Gives everything under path() the permissions of what it will replace, and makes it durable.
    virtual void seal() = 0;

    /// Puts it in place in one step, after seal(). An existing destination is an error unless `replace` is set.
    virtual void publish(bool replace) = 0;

    /// Saves a sealed result that could not be published from being removed, and says where it is. Nothing if it was
    /// published after all, or is no longer whole.
    virtual std::optional<Location> keep() = 0;
};

/// Puts a small file in place, whole or not at all.
void replace_file(const Location& file, std::string_view bytes);

/// The same for a file of any size, which `write` creates at the place that it is given.
void replace_file_by(const Location& file, const std::function<void(const Location&)>& write);

} // namespace shardscope
