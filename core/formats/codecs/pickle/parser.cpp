#include "core/formats/codecs/pickle/arena_writer.hpp"
#include "core/formats/codecs/pickle/lines.hpp"
#include "core/formats/codecs/pickle/outline.hpp"
#include "core/model/text.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace shardscope::pickle {
namespace {

constexpr int highest_protocol = 5;

/// Named as in Python's pickletools.
enum class Opcode : std::uint8_t {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    Dup = '2',
    BinBytes = 'B',
    ShortBinBytes = 'C',
    Float = 'F',
    BinFloat = 'G',
    Int = 'I',
    BinInt = 'J',
    BinInt1 = 'K',
    Long = 'L',
    BinInt2 = 'M',
    None = 'N',
    PersId = 'P',
    BinPersId = 'Q',
    Reduce = 'R',
    String = 'S',
    BinString = 'T',
    ShortBinString = 'U',
    Unicode = 'V',
    BinUnicode = 'X',
    EmptyList = ']',
    Append = 'a',
    Build = 'b',
    Global = 'c',
    Dict = 'd',
    Appends = 'e',
    Get = 'g',
    BinGet = 'h',
    Inst = 'i',
    LongBinGet = 'j',
    List = 'l',
    Obj = 'o',
    Put = 'p',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Proto = 0x80,
    NewObj = 0x81,
    Ext1 = 0x82,
    Ext2 = 0x83,
    Ext4 = 0x84,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8A,
    Long4 = 0x8B,
    ShortBinUnicode = 0x8C,
    BinUnicode8 = 0x8D,
    BinBytes8 = 0x8E,
    EmptySet = 0x8F,
    AddItems = 0x90,
    FrozenSet = 0x91,
    NewObjEx = 0x92,
    StackGlobal = 0x93,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
    NextBuffer = 0x97,
    ReadOnlyBuffer = 0x98,
    Payload = static_cast<std::uint8_t>(payload_opcode),
};

struct EndOfInput : std::exception {};

/// Python's unpickling machine, with every call replaced by a record of it.
class Parser {
public:
    using Id = Arena::Id;

    explicit Parser(Arena& arena) : arena_(arena), make_(arena), rest_(arena.input)
    {
        memo_.reserve(std::min(rest_.size() / 4, Arena::max_count));
        prefer_huge_pages(memo_.data(), memo_.capacity() * sizeof(Id));
    }

    /// Throws EndOfInput.
    Id run()
    {
        for (auto opcode = number<Opcode>(); opcode != Opcode::Stop; opcode = number<Opcode>()) {
            step(opcode);
            // Since protocol 4 it follows most opcodes, and a test is cheaper than another jump through the table.
            if (!rest_.empty() && rest_.front() == static_cast<char>(Opcode::Memoize)) {
                rest_.remove_prefix(1);
                memo_.push_back(top());
            }
        }
        return pop();
    }

    [[nodiscard]] std::size_t position() const { return arena_.input.size() - rest_.size(); }

private:
    /// No node has this id, as a header cannot be the last possible word.
    static constexpr Id unset = UINT32_MAX - 1;

    [[gnu::always_inline]] void step(Opcode opcode)
    {
        using enum Opcode;
        switch (opcode) {
        case Proto: return check_protocol(number<std::uint8_t>());
        case Frame: return static_cast<void>(number<std::uint64_t>());
        case ReadOnlyBuffer: return;

        case Mark:
            marks_.push_back(floor_);
            floor_ = stack_.size();
            return;
        case Pop: return stack_.truncate(stack_.size() > floor_ ? stack_.size() - 1 : close_mark());
        case PopMark: return stack_.truncate(close_mark());
        case Dup: return push(top());

        case Memoize: return memo_.push_back(top());
        case Put: return remember(parse_integer(line()).value_or(-1));
        case Get: return recall(parse_integer(line()).value_or(-1));
        case BinPut: return remember(number<std::uint8_t>());
        case LongBinPut: return remember(number<std::uint32_t>());
        case BinGet: return recall(number<std::uint8_t>());
        case LongBinGet: return recall(number<std::uint32_t>());

        case None: return push(Arena::none);
        case NewTrue: return push(Arena::true_id);
        case NewFalse: return push(Arena::false_id);
        case Int: return push_decimal(line());
        case Long: return push_long_decimal(line());
        case Float: return push(make_.wide(Kind::Float, std::bit_cast<std::uint64_t>(float_of_line(line()))));
        case BinInt: return push(make_.integer(number<std::int32_t>()));
        case BinInt1: return push(make_.integer(number<std::uint8_t>()));
        case BinInt2: return push(make_.integer(number<std::uint16_t>()));
        case Long1: return push_long(counted<std::uint8_t>());
        case Long4: return push_long(counted<std::uint32_t>());
        case BinFloat: return push(make_.wide(Kind::Float, __builtin_bswap64(number<std::uint64_t>())));

        case String: return push_converted(Kind::String, string_of_line(line()));
        case Unicode: return push_converted(Kind::String, unicode_of_line(line()));
        case ShortBinString:
        case ShortBinUnicode: return push(make_.text(Kind::String, counted<std::uint8_t>()));
        case BinString:
        case BinUnicode: return push(make_.text(Kind::String, counted<std::uint32_t>()));
        case BinUnicode8: return push(make_.text(Kind::String, counted<std::uint64_t>()));
        case ShortBinBytes: return push(make_.text(Kind::Bytes, counted<std::uint8_t>()));
        case BinBytes: return push(make_.text(Kind::Bytes, counted<std::uint32_t>()));
        case BinBytes8: return push(make_.text(Kind::Bytes, counted<std::uint64_t>()));
        case ByteArray8: return push(make_.text(Kind::ByteArray, counted<std::uint64_t>()));
        case Payload: return push_payload();

        case EmptyTuple: return push(Arena::empty_tuple);
        case Tuple1: return collect(Kind::Tuple, last(1));
        case Tuple2: return collect(Kind::Tuple, last(2));
        case Tuple3: return collect(Kind::Tuple, last(3));
        case Tuple: return collect(Kind::Tuple, close_mark());
        case FrozenSet: return collect(Kind::FrozenSet, close_mark());
        case List: return gather(Kind::List);
        case Dict: return gather(Kind::Dict);
        case EmptyList: return push(make_.empty(Kind::List));
        case EmptyDict: return push(make_.empty(Kind::Dict));
        case EmptySet: return push(make_.empty(Kind::Set));
        case Append: return fill(Kind::List, last(1));
        case Appends: return fill(Kind::List, close_mark());
        case SetItem: return fill(Kind::Dict, last(2));
        case SetItems: return fill(Kind::Dict, close_mark());
        case AddItems: return fill(Kind::Set, close_mark());

        case Global: {
            const std::string_view module = line();
            return push(make_.global(module, line()));
        }
        case StackGlobal: {
            const std::string_view name = Node(&arena_, pop()).text();
            return push(make_.global(Node(&arena_, pop()).text(), name));
        }
        case Reduce: return call(false);
        case NewObj: return call(true);
        case NewObjEx: fold_keywords(); return call(true);
        case Obj: collect(Kind::Tuple, std::min(close_mark() + 1, stack_.size())); return call(true);
        case Inst: return push_instance();
        case Build: {
            const Id state = pop();
            return make_.set_state(top(), state);
        }
        case PersId: return push(make_.persistent(make_.text(Kind::String, line())));
        case BinPersId: return push(make_.persistent(pop()));

        case Ext1:
        case Ext2:
        case Ext4: fail(ErrorKind::Unsupported, "its pickle uses the extension registry, which is not supported");
        case NextBuffer: fail(ErrorKind::Unsupported, "its pickle uses out-of-band buffers, which are not supported");
        default: fail_corrupt("an opcode that no protocol uses");
        }
    }

    [[gnu::always_inline]] std::string_view take(std::uint64_t size_bytes)
    {
        if (size_bytes > rest_.size()) {
            throw EndOfInput();
        }
        const std::string_view taken = rest_.substr(0, size_bytes);
        rest_.remove_prefix(size_bytes);
        return taken;
    }

    template <typename Number>
    [[gnu::always_inline]] Number number()
    {
        std::array<char, sizeof(Number)> bytes{};
        std::memcpy(bytes.data(), &take(bytes.size()).front(), bytes.size());
        return std::bit_cast<Number>(bytes);
    }

    template <typename Length>
    [[gnu::always_inline]] std::string_view counted()
    {
        return take(number<Length>());
    }

    std::string_view line()
    {
        const std::string_view text = take(rest_.find('\n'));
        take(1);
        return text;
    }

    [[gnu::always_inline]] void push(Id id) { stack_.push_back(id); }

    /// Where the last `count` items of the stack start.
    [[nodiscard, gnu::always_inline]] std::size_t last(std::size_t count) const
    {
        if (stack_.size() - floor_ < count) {
            fail_corrupt("an opcode that lacks its operands");
        }
        return stack_.size() - count;
    }

    [[nodiscard, gnu::always_inline]] Id top() const { return stack_[last(1)]; }

    [[gnu::always_inline]] Id pop()
    {
        const Id id = top();
        stack_.truncate(stack_.size() - 1);
        return id;
    }

    /// Where the items since the last MARK start.
    [[gnu::always_inline]] std::size_t close_mark()
    {
        if (marks_.size() == 0) {
            fail_corrupt("an opcode that lacks its mark");
        }
        const std::size_t first = std::exchange(floor_, marks_[marks_.size() - 1]);
        marks_.truncate(marks_.size() - 1);
        return first;
    }

    [[gnu::always_inline]] void collect(Kind kind, std::size_t first)
    {
        const Id id = make_.fixed_sequence(kind, stack_.from(first));
        stack_.truncate(first);
        push(id);
    }

    [[gnu::always_inline]] void fill(Kind kind, std::size_t first)
    {
        if (first <= floor_) {
            fail_corrupt("items with no container");
        }
        make_.extend(stack_[first - 1], kind, stack_.from(first));
        stack_.truncate(first);
    }

    [[gnu::always_inline]] void call(bool is_new_object)
    {
        const Id arguments = pop();
        push(make_.object(pop(), arguments, is_new_object));
    }

    void gather(Kind kind)
    {
        const std::size_t first = close_mark();
        const Id id = make_.empty(kind);
        make_.extend(id, kind, stack_.from(first));
        stack_.truncate(first);
        push(id);
    }

    /// An object of one of Python 2's old-style classes.
    void push_instance()
    {
        const std::string_view module = line();
        const Id callable = make_.global(module, line());
        collect(Kind::Tuple, close_mark());
        push(make_.object(callable, pop(), true));
    }

    /// Only read_outline makes this opcode, and it lets none through from a file.
    void push_payload()
    {
        if (arena_.outline.empty()) {
            fail_corrupt("an opcode that no protocol uses");
        }
        const auto kind = number<Kind>();
        push(make_.payload(kind, number<std::uint32_t>()));
    }

    /// Where there are keywords, the arguments become the pair of both, as `copyreg.__newobj_ex__` takes them.
    void fold_keywords()
    {
        if (Node(&arena_, top()).entries().empty()) {
            pop();
        } else {
            collect(Kind::Tuple, last(2));
        }
    }

    void remember(std::size_t slot)
    {
        if (slot > position()) {
            fail_corrupt("an impossible memo number");
        }
        if (slot >= memo_.size()) {
            const std::size_t added = slot + 1 - memo_.size();
            std::fill_n(memo_.extend(added), added, unset);
        }
        memo_[slot] = top();
    }

    [[gnu::always_inline]] void recall(std::size_t slot)
    {
        if (slot >= memo_.size() || memo_[slot] == unset) {
            fail_corrupt("a reference to nothing");
        }
        push(memo_[slot]);
    }

    void push_long(std::string_view bytes)
    {
        const char sign = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? '\xFF' : '\0';
        std::array<char, sizeof(std::int64_t)> low{};
        low.fill(sign);
        bytes.copy(low.data(), low.size());
        const auto value = std::bit_cast<std::int64_t>(low);
        const bool fits =
            bytes.find_first_not_of(sign, low.size()) == std::string_view::npos && (value < 0) == (sign != 0);
        push(fits ? make_.integer(value) : make_.text(Kind::BigInt, bytes));
    }

    /// Python 2 wrote integers of 33 to 64 bits like this in every protocol.
    void push_decimal(std::string_view digits)
    {
        const auto value = parse_integer(digits);
        if (!value) {
            fail_corrupt("a malformed integer");
        }
        push(digits == "00" ? Arena::false_id : digits == "01" ? Arena::true_id : make_.integer(*value));
    }

    void push_long_decimal(std::string_view digits)
    {
        digits.remove_suffix(digits.ends_with('L') ? 1 : 0);
        const auto value = parse_integer(digits);
        return value ? push(make_.integer(*value)) : push_converted(Kind::BigInt, big_integer_of_line(digits));
    }

    void push_converted(Kind kind, std::string text)
    {
        arena_.payloads.push_back({nullptr, std::move(text)});
        push(make_.payload(kind, arena_.payloads.size() - 1));
    }

    static void check_protocol(int protocol)
    {
        if (protocol > highest_protocol) {
            fail(ErrorKind::Unsupported, "it uses pickle protocol {}, and only those up to {} are supported", protocol,
                 highest_protocol);
        }
    }

    [[noreturn]] void fail_corrupt(std::string_view what) const
    {
        fail(ErrorKind::Corrupt, "its pickle is corrupt: near byte {} there is {}", position(), what);
    }

    Arena& arena_;
    ArenaWriter make_;
    std::string_view rest_;
    WordList stack_;
    /// The stack's height at the last MARK, and at those before it.
    std::size_t floor_ = 0;
    WordList marks_;
    WordList memo_;
};

/// The root, and how much of the arena's input it took.
std::pair<Arena::Id, std::size_t> parse_into(Arena& arena)
{
    Parser parser(arena);
    try {
        const Arena::Id root = parser.run();
        return {root, parser.position()};
    } catch (const EndOfInput&) {
        fail(Cause::Truncated, "its pickle is truncated");
    }
}

} // namespace

Graph Graph::parse(std::string_view bytes)
{
    if (bytes.size() > max_pickle_bytes) {
        fail(ErrorKind::Unsupported, "its pickle passes the limit of {}", format_bytes(max_pickle_bytes));
    }
    auto arena = std::make_shared<Arena>();
    arena->input = bytes;
    const auto [root, size_bytes] = parse_into(*arena);
    return {arena, root, size_bytes};
}

Graph Graph::read(const ByteSourcePtr& file, std::uint64_t offset_bytes)
{
    auto arena = std::make_shared<Arena>();
    const std::uint64_t size_bytes = read_outline(file, offset_bytes, *arena);
    return {arena, parse_into(*arena).first, size_bytes};
}

bool has_signature(std::string_view head)
{
    return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= highest_protocol;
}

} // namespace shardscope::pickle
