#include "core/plan/resolve/casts.hpp"

#include "core/model/kernels/cast.hpp"
#include "core/plan/messages.hpp"

namespace shardscope {
namespace {

/// Of a float type: its significand's bits, and the exponents of its least and its greatest magnitude.
struct Range {
    int digits;
    int least;
    int greatest;
    bool has_infinity;
};

std::optional<Range> range_of(DType dtype)
{
    switch (dtype) {
    case DType::Float4E2M1Fn: return Range{2, -1, 2, false};
    case DType::Float8E3M4: return Range{5, -6, 3, true};
    case DType::Float8E4M3: return Range{4, -9, 7, true};
    case DType::Float8E4M3Fn: return Range{4, -9, 8, false};
    case DType::Float8E4M3Fnuz: return Range{4, -10, 7, false};
    case DType::Float8E4M3B11Fnuz: return Range{4, -13, 4, false};
    case DType::Float8E5M2: return Range{3, -16, 15, true};
    case DType::Float8E5M2Fnuz: return Range{3, -17, 15, false};
    case DType::Float8E8M0Fnu: return Range{1, -127, 127, false};
    case DType::BFloat16: return Range{8, -133, 127, true};
    case DType::Float16: return Range{11, -24, 15, true};
    case DType::Float32: return Range{24, -149, 127, true};
    case DType::Float64: return Range{53, -1074, 1023, true};
    default: return std::nullopt;
    }
}

int magnitude_bits(DType dtype)
{
    return dtype == DType::Bool ? 1 : width_bits(dtype) - (class_of(dtype) == DTypeClass::Signed ? 1 : 0);
}

bool is_touched(DType saved, DType wanted)
{
    const DTypeClass type_class = class_of(saved);
    const bool is_integer = type_class == DTypeClass::Signed || type_class == DTypeClass::Unsigned;
    return type_class == DTypeClass::Float || (is_integer && class_of(wanted) != DTypeClass::Float);
}

} // namespace

bool is_lossless(DType from, DType to)
{
    const auto source = range_of(from);
    const auto target = range_of(to);
    if (from == to) {
        return true;
    }
    if (source) {
        // Among the 8-bit types, each has a value that any other lacks.
        return target && width_bits(to) > width_bits(from) && target->digits >= source->digits &&
               target->least <= source->least && target->greatest >= source->greatest &&
               (target->has_infinity || !source->has_infinity);
    }
    if (target) {
        return target->digits >= magnitude_bits(from);
    }
    return magnitude_bits(to) >= magnitude_bits(from) &&
           (class_of(to) == DTypeClass::Signed || class_of(from) != DTypeClass::Signed);
}

void cast_draft(Draft& draft, DType dtype)
{
    const DType saved = draft.leaf.type->dtype;
    if (saved != dtype && (!can_cast(saved, dtype) || !draft.leaf.opaque_type.empty())) {
        draft.conflict(say("{} cannot be cast from {} to {}", named(draft.leaf),
                           draft.leaf.opaque_type.empty() ? name_of(saved) : draft.leaf.opaque_type, name_of(dtype)));
        return;
    }
    draft.leaf.type->dtype = dtype;
}

void apply_casts(std::vector<Draft>& drafts, const Checkpoint& source, const std::vector<CastRule>& rules)
{
    if (rules.empty()) {
        return;
    }
    // A later rule overrides an earlier one only for the tensors that it can touch.
    std::vector<CastRule> integer_rules = rules;
    std::erase_if(integer_rules, [](const CastRule& rule) { return class_of(rule.dtype) == DTypeClass::Float; });
    PatternList all(patterns_of(rules));
    PatternList for_integers(patterns_of(integer_rules));
    for (Draft& draft : drafts) {
        const auto last = draft.last_match(all);
        if (!last || !draft.leaf.type || !draft.leaf.opaque_type.empty() || draft.has_fixed_dtype) {
            continue;
        }
        const DType saved = draft.leaf.type->dtype;
        if (is_touched(saved, rules[*last].dtype)) {
            cast_draft(draft, rules[*last].dtype);
            draft.has_cast_rule = true;
        } else if (const auto rule = draft.last_match(for_integers);
                   rule && is_touched(saved, integer_rules[*rule].dtype)) {
            cast_draft(draft, integer_rules[*rule].dtype);
            draft.has_cast_rule = true;
        }
    }
    all.require_all_matched(source);
}

} // namespace shardscope
