#pragma once

#include "core/cli/output/output.hpp"
#include "core/model/value.hpp"

#include <span>

namespace shardscope::cli {

/// Streams one JSON document, in ASCII so that it is safe on a terminal. A result may have millions of entries, which
/// is why it is never built in memory. The members of the two outermost levels each get a line.
class JsonWriter {
public:
    explicit JsonWriter(Output& out) : out_(out) {}

    JsonWriter& begin_object() { return begin("{", '}'); }
    JsonWriter& begin_array() { return begin("[", ']'); }
    /// Closes the innermost object or array.
    JsonWriter& end();

    JsonWriter& key(std::string_view name);

    /// A byte that is not UTF-8 becomes U+FFFD.
    JsonWriter& string(std::string_view text);
    JsonWriter& strings(std::span<const std::string> texts);
    JsonWriter& integer(std::int64_t number);
    JsonWriter& integers(std::span<const std::int64_t> numbers);
    /// NaN and the infinities are the strings "nan", "inf" and "-inf".
    JsonWriter& real(double number);
    JsonWriter& boolean(bool truth) { return literal(truth ? "true" : "false"); }
    JsonWriter& value(const Value& value);
    /// `json` must be valid JSON in ASCII.
    JsonWriter& literal(std::string_view json);

private:
    JsonWriter& begin(std::string_view opener, char closer);
    void separate();
    void break_line();
    void write_ascii(std::string_view text, bool inside_string);

    Output& out_;
    std::string closers_;
    bool first_member_ = true;
    bool after_key_ = false;
};

} // namespace shardscope::cli
