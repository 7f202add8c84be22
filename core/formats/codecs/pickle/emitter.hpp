#pragma once

#include "core/model/value.hpp"

#include <map>
#include <span>

namespace shardscope::pickle {

/// The opcodes that have no argument.
enum class Op : char {
    Mark = '(',
    Stop = '.',
    None = 'N',
    EmptyTuple = ')',
    EmptyList = ']',
    EmptyDict = '}',
    Tuple = 't',
    Appends = 'e',
    SetItems = 'u',
    Reduce = 'R',
    NewObject = '\x81',
    Build = 'b',
    Persistent = 'Q',
};

/// Makes a pickle of protocol 2, opcode by opcode. Each call puts one object on the unpickler's stack.
class Emitter {
public:
    using Names = std::map<std::string, std::uint32_t, std::less<>>;

    Emitter() : bytes_("\x80\2") {}

    void op(Op code) { bytes_ += static_cast<char>(code); }
    void boolean(bool flag) { bytes_ += flag ? '\x88' : '\x89'; }
    void integer(std::int64_t number);
    /// Throws Corrupt unless `decimal` is an integer, and Unsupported past max_integer_bytes.
    void big_integer(std::string_view decimal);
    void real(double number);
    /// As a str, or as bytes if `text` is not UTF-8.
    void string(std::string_view text);
    /// The same, for text that recurs.
    void shared_string(std::string_view text);
    void bytes(std::string_view data);
    /// Emits any value but a StringArray or an EmptyContainer.
    void value(const Value& value);
    /// "torch.Size". Throws Corrupt for text that is no dotted name, so that it cannot smuggle in opcodes.
    void global(std::string_view name);
    /// Emits the numbers as a tuple.
    void integers(std::span<const std::int64_t> numbers);

    /// A tuple of whatever `items` emits.
    template <typename Items>
    void tuple(const Items& items)
    {
        op(Op::Mark);
        items();
        op(Op::Tuple);
    }

    template <typename Arguments>
    void call(std::string_view name, const Arguments& arguments)
    {
        global(name);
        tuple(arguments);
        op(Op::Reduce);
    }

    /// Adds whatever `members` emits to the top object, by Appends or SetItems.
    template <typename Members>
    void fill(Op how, const Members& members)
    {
        op(Op::Mark);
        const std::size_t before = taken_bytes_ + bytes_.size();
        members();
        if (taken_bytes_ + bytes_.size() == before) {
            bytes_.pop_back();
        } else {
            op(how);
        }
    }

    /// Gives the number by which recall() repeats the top object.
    std::uint32_t remember();
    void recall(std::uint32_t number);

    /// The start of a bytes object of a later protocol, whose content is for the caller to put after take().
    void begin_raw_bytes(std::uint64_t size_bytes);

    /// What has been emitted since the last call.
    std::string take();

    /// Every name that the pickle imports.
    [[nodiscard]] const Names& globals() const { return globals_; }
    /// Whether it has an opcode that torch's restricted unpickler lacks.
    [[nodiscard]] bool has_rare_opcode() const { return has_rare_opcode_; }

private:
    template <typename Number>
    void put(char code, Number number)
    {
        bytes_ += code;
        bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
    }

    std::string bytes_;
    std::size_t taken_bytes_ = 0;
    /// The last number that remember() gave. Number 0 is kept for padded_latin1.
    std::uint32_t remembered_ = 0;
    Names globals_;
    Names strings_;
    bool has_rare_opcode_ = false;
};

/// The str that protocol 2 spells `data` with, padded with idle opcodes to a size that only its length decides.
std::string padded_latin1(std::string_view data);
std::uint64_t padded_latin1_bytes(std::uint64_t data_bytes);

} // namespace shardscope::pickle
