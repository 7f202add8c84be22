#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace shardscope {

/// Why something cannot be read or written.
enum class Cause : std::uint8_t {
    None,
    Missing,     ///< A file, or something that an index promises, is not there.
    Truncated,   ///< It is there, but too short.
    Unfinished,  ///< A name or an absent marker shows that a save never ended.
    Checksum,    ///< The bytes are not those that were written.
    Coverage,    ///< The stored parts of a tensor leave a hole, or overlap.
    Malformed,   ///< The bytes break the rules of their format.
    Unsupported, ///< The bytes may be sound, but use a feature that we lack or pass a limit.
    Changed,     ///< The file was replaced or removed after the checkpoint was opened.
    Denied,      ///< This user may not read or write it.
    Unavailable, ///< The system failed the call. Trying again may work.
    NoSpace,
    Empty, ///< The file is whole, but its tensors were saved with no elements.
};

/// An option that would mend a fault, named as on the command line but without the dashes.
struct Remedy {
    std::string option;
    /// Empty for a flag, and where the person must choose.
    std::string value;

    bool operator==(const Remedy&) const = default;
};

/// One sentence for people, together with the facts in it, so that no program has to search its text.
/// Immutable, and cheap to copy.
class Message {
public:
    /// A run of the sentence. A front end words the options its own way, and shows the other parts as they are.
    struct Part {
        enum class Kind : std::uint8_t {
            Text,
            File,
            Leaf,
            Option, ///< An option that is only mentioned; its value, if any, is an example.
            Remedy,
        };

        Kind kind = Kind::Text;
        /// As the command line shows it.
        std::string text;
        /// The exact name of the file, path of the leaf, or name of the option.
        std::string name;
        std::string value;
    };

    /// What the sentence is about, as far as that is known.
    struct Facts {
        Cause cause = Cause::None;
        /// The file at fault, or an empty string.
        std::string file;
        std::optional<std::string> leaf;
    };

    Message() = default;
    /// A sentence with no facts.
    Message(std::string text);
    Message(const char* text) : Message(std::string(text)) {}
    /// Control characters in the text are escaped, since it often quotes a file.
    Message(std::vector<Part> parts, Facts facts);

    [[nodiscard]] bool empty() const { return text().empty(); }
    [[nodiscard]] const std::string& text() const;
    [[nodiscard]] std::span<const Part> parts() const;
    [[nodiscard]] const Facts& facts() const;
    /// In the order in which the sentence offers them.
    [[nodiscard]] std::vector<Remedy> remedies() const;

private:
    struct Body;
    [[nodiscard]] const Body& body() const;

    std::shared_ptr<const Body> body_;
};

struct Notice {
    enum class Level : std::uint8_t {
        Note,     ///< It only informs.
        Warning,  ///< A loss or a risk that the person did not ask for.
        Conflict, ///< It stops the job.
    };

    Level level = Level::Note;
    Message message;
};

} // namespace shardscope
