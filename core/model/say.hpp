#pragma once

#include "core/model/error.hpp"

#include <fmt/format.h>

#include <functional>

/// Writing a Message. The facts of a sentence are its arguments:
///
///     say(Cause::Truncated, "{} ends within {}; leave it out with {}", location, leaf_name(path), remedy("skip",
///     rule))
///
/// gives the cause, the file, the leaf and the remedy, and reads "a.pt ends within 'w'; leave it out with --skip w".
/// An argument keeps its facts if as_message() takes it: a Message, an Error, a Location. Others are only formatted.
namespace shardscope {

/// A web address loses its credentials.
Message file_name(std::string name);
/// Reads "'model/w'".
Message leaf_name(std::string path);
/// Reads "--skip 'a b'".
Message remedy(std::string option, std::string value = {});
/// An option that the sentence is about, or that the person is to leave out. Reads "--merge PATTERN=DIM".
Message option_name(std::string option, std::string example = {});

template <std::same_as<Message> Exactly>
Message as_message(const Exactly& message)
{
    return message;
}

inline Message as_message(const Error& error)
{
    return error.message();
}

template <typename T>
concept HasFacts = requires(const T& value) { as_message(value); };

/// Collects the parts of a sentence while fmt writes its plain text.
class MessageWriter {
public:
    /// Stands in for an argument with facts.
    struct Splice {
        MessageWriter& writer;
        Message message;
    };

    template <typename T>
    decltype(auto) argument(const T& value)
    {
        if constexpr (HasFacts<T>) {
            return Splice{*this, as_message(value)};
        } else {
            return (value);
        }
    }

    template <typename... Args>
    Message write(Cause cause, fmt::string_view sentence, const Args&... args)
    {
        fmt::vformat_to(fmt::appender(pending_), sentence, fmt::make_format_args(args...));
        return finish(cause);
    }

    /// A message with a cause is the fault itself, so its facts win over those of the words around it.
    /// Otherwise the first file and the first leaf count.
    void add(const Message& message);
    /// The writer is of no use afterwards.
    Message finish(Cause cause = Cause::None);

private:
    void flush();

    fmt::memory_buffer pending_;
    std::vector<Message::Part> parts_;
    Message::Facts facts_;
};

template <typename... Args>
Message say(Cause cause, fmt::format_string<const Args&...> sentence, const Args&... args)
{
    MessageWriter writer;
    return writer.write(cause, sentence, writer.argument(args)...);
}

template <typename... Args>
Message say(fmt::format_string<const Args&...> sentence, const Args&... args)
{
    return say(Cause::None, sentence, args...);
}

/// "a, b, c and 7 more", for `total` items of which `shown` are the first. `total` defaults to all being shown.
Message listed(std::span<const Message> shown, std::size_t total = 0, std::string_view separator = ", ");

/// `message` with each part and its file fact put through `change`, which is how a front end words options.
Message reworded(const Message& message, const std::function<void(Message::Part&)>& change);

/// `message`, with `to` in place of `from` at the start of each file that is `from` or lies in it. With an empty `to`,
/// files are named from within `from`.
Message with_files_moved(const Message& message, std::string_view from, std::string_view to);

/// Bytes that carry a message, facts included, to another process of this program.
std::string encode_message(const Message& message);
Message decode_message(std::string_view bytes);

/// "missing", "no-space"; empty for Cause::None.
std::string_view name_of(Cause cause);
/// "note", "warning" or "conflict"
std::string_view name_of(Notice::Level level);

/// Released structs hold a sentence as a plain string, which a caller may set, and the Message beside it.
/// Gives `details` if it still says `sentence`.
Message detailed(const std::string& sentence, const Message& details);

/// The same for a list: `notices` if they still say `sentences`, and else those at the level `otherwise`.
std::vector<Notice> detailed(std::span<const std::string> sentences, std::span<const Notice> notices,
                             Notice::Level otherwise);

} // namespace shardscope

template <>
struct fmt::formatter<shardscope::MessageWriter::Splice> : fmt::formatter<fmt::string_view> {
    static auto format(const shardscope::MessageWriter::Splice& splice, fmt::format_context& context)
    {
        splice.writer.add(splice.message);
        return context.out();
    }
};

/// Outside say(), only the text is kept.
template <shardscope::HasFacts T>
struct fmt::formatter<T, char> : fmt::formatter<fmt::string_view> {
    auto format(const T& value, fmt::format_context& context) const
    {
        return fmt::formatter<fmt::string_view>::format(as_message(value).text(), context);
    }
};
