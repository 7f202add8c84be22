#pragma once

#include "core/model/json.hpp"
#include "core/view/overview/layer_map.hpp"
#include "core/view/overview/map_layout.hpp"
#include "core/view/overview/run_trace.hpp"

#include <span>

/// The overview as the page draws it. A shade is `[light, dark]`, each a colour of CSS.
namespace shardscope::web {

/// "restored", "mixed" or "placeholder"
const char* tick_word(Tick tick);

Json swatches_json(std::span<const Swatch> swatches);

/// A cell is null, or `[position in "paints", tick, text]`.
Json map_json(const LayerMap& map, const MapLayout& where);

Json trace_json(const RunTrace& trace);

} // namespace shardscope::web
