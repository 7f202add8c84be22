#pragma once

#include "core/model/layout.hpp"

#include <map>
#include <set>

namespace shardscope {

/// Hands out one pointer for equal layouts.
class LayoutPool {
public:
    LayoutPtr intern(Layout layout)
    {
        auto candidate = std::make_shared<const Layout>(std::move(layout));
        return *layouts_.insert(std::move(candidate)).first;
    }

private:
    struct ByValue {
        bool operator()(const LayoutPtr& a, const LayoutPtr& b) const { return *a < *b; }
    };
    std::set<LayoutPtr, ByValue> layouts_{replicated_layout()};
};

/// Remembers something computed from a layout and a shape, which most tensors share with many others.
template <typename Result>
class LayoutMemo {
public:
    template <typename Compute>
    const Result& get(const LayoutPtr& layout, const Shape& shape, const Compute& compute)
    {
        auto& by_shape = results_[layout];
        auto found = by_shape.find(shape);
        if (found == by_shape.end()) {
            found = by_shape.emplace(shape, compute()).first;
        }
        return found->second;
    }

private:
    std::map<LayoutPtr, std::map<Shape, Result>> results_;
};

} // namespace shardscope
