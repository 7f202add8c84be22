#include "core/inspect/values/value_histogram.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/inspect/numbers.hpp"
#include "core/inspect/values/value_scan.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/run/engine/workers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace shardscope {
namespace {

constexpr int even_bins = 100;
constexpr int most_integer_bins = 256;
constexpr int least_exponent = -1074;
constexpr int octaves = 1024 - least_exponent;

HistogramBins linear_bins(DType dtype, const Statistics& statistics)
{
    const double low = statistics.minimum();
    const double high = statistics.maximum();
    HistogramBins bins;
    if (std::isnan(low)) {
        return bins;
    }
    const bool is_whole = class_of(dtype) == DTypeClass::Bool || class_of(dtype) == DTypeClass::Signed ||
                          class_of(dtype) == DTypeClass::Unsigned;
    const bool is_few = is_whole && high - low < most_integer_bins && std::max(-low, high) < 0x1p52;
    bins.kind = is_few ? HistogramBins::Kind::Integers : HistogramBins::Kind::Even;
    const int count = is_few ? static_cast<int>(high - low) + 1 : low == high ? 1 : even_bins;
    bins.counts.resize(count);
    bins.edges.resize(count + 1);
    for (int i = 0; i <= count; ++i) {
        bins.edges[i] = is_few ? low + i : std::lerp(low, high, double(i) / count);
    }
    return bins;
}

/// Counts slabs, from several threads at once.
class Counter {
public:
    Counter(DType dtype, const Statistics& statistics)
        : dtype_(dtype), histogram_{.linear = linear_bins(dtype, statistics), .statistics = statistics}
    {
    }

    void add(std::span<const std::byte> bytes)
    {
        std::vector<std::uint64_t> linear(histogram_.linear.counts.size());
        std::vector<std::uint64_t> by_octave(octaves);
        const std::size_t item = item_bytes(dtype_);
        std::array<double, 2048> numbers;
        while (!bytes.empty() && !linear.empty()) {
            const bool is_pair = class_of(dtype_) == DTypeClass::Packed;
            const std::size_t taken = std::min(bytes.size() / item, numbers.size() / 2);
            widen(dtype_, bytes.data(), taken, numbers.data());
            for (std::size_t i = 0; is_pair && i < taken; ++i) {
                numbers[i] = to_double(dtype_, &bytes[i * item]);
                numbers[taken + i] = second_component(dtype_, &bytes[i * item]);
            }
            count(std::span(numbers).first(is_pair ? 2 * taken : taken), linear, by_octave);
            bytes = bytes.subspan(taken * item);
        }
        const std::scoped_lock lock(mutex_);
        std::ranges::transform(linear, histogram_.linear.counts, histogram_.linear.counts.begin(), std::plus{});
        std::ranges::transform(by_octave, by_octave_, by_octave_.begin(), std::plus{});
    }

    [[nodiscard]] ValueHistogram result() const
    {
        ValueHistogram histogram = histogram_;
        HistogramBins& bins = histogram.logarithmic;
        bins.kind = HistogramBins::Kind::Octaves;
        int first = 0;
        int end = octaves;
        for (; first < end && by_octave_[first] == 0; ++first) {
        }
        for (; first < end && by_octave_[end - 1] == 0; --end) {
        }
        const int step = (end - first) / 128 + 1;
        bins.counts.resize((end - first + step - 1) / step);
        bins.edges.resize(bins.counts.size() + 1);
        for (int octave = first; octave < end; ++octave) {
            bins.counts[(octave - first) / step] += by_octave_[octave];
        }
        for (int i = 0; i < std::ssize(bins.edges); ++i) {
            bins.edges[i] = std::ldexp(1.0, first + i * step + least_exponent);
        }
        return histogram;
    }

private:
    void count(std::span<const double> numbers, std::span<std::uint64_t> linear,
               std::span<std::uint64_t> by_octave) const
    {
        const std::vector<double>& edges = histogram_.linear.edges;
        const std::size_t last = linear.size() - 1;
        // Halved, so that the widest range does not overflow.
        const double start = edges.front() / 2;
        const double per_unit = std::min(double(linear.size()) / (edges.back() / 2 - start), 1e308);
        for (const double number : numbers) {
            if (!std::isfinite(number)) {
                continue;
            }
            std::size_t bin = static_cast<int>(std::clamp((number / 2 - start) * per_unit, 0.0, double(last)));
            for (; bin > 0 && number < edges[bin]; --bin) {
            }
            for (; bin < last && number >= edges[bin + 1]; ++bin) {
            }
            ++linear[bin];
            if (const auto biased = static_cast<int>((std::bit_cast<std::uint64_t>(number) >> 52U) & 0x7ffU)) {
                ++by_octave[biased - 1023 - least_exponent];
            } else if (number != 0) {
                ++by_octave[std::ilogb(number) - least_exponent];
            }
        }
    }

    DType dtype_;
    ValueHistogram histogram_;
    std::vector<std::uint64_t> by_octave_ = std::vector<std::uint64_t>(octaves);
    std::mutex mutex_;
};

std::vector<std::string> odd_counts(const Statistics& statistics, bool with_zeros)
{
    std::vector<std::string> parts;
    if (statistics.nans() > 0) {
        parts.push_back(count_of(statistics.nans(), "NaN", "NaN"));
    }
    if (statistics.infinities() > 0) {
        parts.push_back(count_of(statistics.infinities(), "infinity", "infinities"));
    }
    if (with_zeros && statistics.zeros() > 0) {
        parts.push_back(count_of(statistics.zeros(), "zero"));
    }
    return parts;
}

} // namespace

std::vector<AxisTick> HistogramBins::ticks(int most) const
{
    if (counts.empty()) {
        return {};
    }
    if (kind == Kind::Even) {
        return ValueScale{edges.front(), edges.back()}.ticks(most);
    }
    const auto bins = std::ssize(counts);
    std::vector<AxisTick> found;
    if (kind == Kind::Integers) {
        for (std::int64_t i = 0; i < bins; i += bins / std::max(most, 1) + 1) {
            found.push_back({(double(i) + 0.5) / double(bins), fmt::format("{:.0f}", edges[i])});
        }
        return found;
    }
    const double low = std::log10(edges.front());
    const double high = std::log10(std::min(edges.back(), std::numeric_limits<double>::max()));
    if (high - low < 2) {
        for (std::int64_t i = 0; i <= bins; ++i) {
            found.push_back({double(i) / double(bins), short_number(edges[i])});
        }
        return found;
    }
    const int step = static_cast<int>((high - low) / std::max(most, 1)) + 1;
    for (int power = static_cast<int>(std::ceil(low)); power <= high; power += step) {
        found.push_back({(power - low) / (high - low), fmt::format("{:g}", std::pow(10.0, power))});
    }
    return found;
}

ValueScale HistogramBins::count_scale(bool logarithmic) const
{
    return {0, counts.empty() ? 1 : double(std::ranges::max(counts)), logarithmic ? 1.0 : 0.0};
}

std::string HistogramBins::read_out(std::size_t bin, std::uint64_t total) const
{
    const std::string range = kind == Kind::Integers
                                  ? fmt::format("{:.0f}", edges[bin])
                                  : fmt::format("{}{} to {}", kind == Kind::Octaves ? "Magnitude " : "",
                                                short_number(edges[bin]), short_number(edges[bin + 1]));
    return fmt::format("{}: {} ({:.3g}%)", range, count_of(counts[bin], "value"),
                       100 * double(counts[bin]) / double(total));
}

std::string ValueHistogram::status(const HistogramBins& shown) const
{
    const auto left_out = odd_counts(statistics, shown.kind == HistogramBins::Kind::Octaves);
    if (sampled) {
        return "Sampled";
    }
    return left_out.empty() ? "Exact" : "Exact · not drawn: " + join(left_out, ", ");
}

Statistics statistics_of(const LeafSlice& subject, const WorkOptions& options)
{
    const LeafStatistics found = gather_statistics(*subject.source, std::array{subject.position}, false, options).at(0);
    if (!found.damage.empty()) {
        throw Error(ErrorKind::Corrupt, found.damage);
    }
    return found.whole;
}

std::string statistics_line(const Statistics& statistics)
{
    std::vector<std::string> parts = odd_counts(statistics, true);
    if (!std::isnan(statistics.minimum())) {
        parts.push_back(fmt::format("min {} · max {} · mean {} · deviation {} · norm {}",
                                    short_number(statistics.minimum()), short_number(statistics.maximum()),
                                    short_number(statistics.mean()), short_number(statistics.deviation()),
                                    short_number(statistics.norm())));
    }
    if (statistics.nans() + statistics.infinities() == 0) {
        parts.emplace_back("all finite");
    }
    return join(parts, " · ");
}

ValueHistogram exact_histogram(const LeafSlice& subject, const Statistics& statistics, const WorkOptions& options)
{
    Counter counter(subject.dtype(), statistics);
    scan_box(*subject.source, subject.position, Box::whole(subject.slice.shape), options,
             [&](const Box& /*slab*/, std::span<const std::byte> bytes) { counter.add(bytes); });
    return counter.result();
}

std::optional<ValueHistogram> sampled_histogram(const LeafSlice& subject, const WorkOptions& options)
{
    constexpr std::int64_t runs = 128;
    constexpr std::int64_t run_length = 512;
    const std::int64_t elements = element_count(subject.slice.shape);
    const TensorReader reader(*subject.source, subject.position);
    if (elements <= most_unsampled_elements || reader.is_sequential()) {
        return std::nullopt;
    }
    const Workers workers(options);
    Buffer scratch;
    TensorCursor cursor(reader, scratch);
    const std::size_t item = item_bytes(subject.dtype());
    std::vector<std::byte> sample(runs * run_length * item);
    std::span<std::byte> rest(sample);
    for (std::int64_t run = 0; run < runs; ++run) {
        workers.poll();
        const std::int64_t start = (elements - run_length) / (runs - 1) * run;
        for (const Box& box : boxes_of_flat_range(subject.slice.shape, start, start + run_length)) {
            cursor.read(box, rest.first(box.element_count() * item));
            rest = rest.subspan(box.element_count() * item);
        }
    }
    Statistics statistics;
    statistics.add(subject.dtype(), sample);
    Counter counter(subject.dtype(), statistics);
    counter.add(sample);
    ValueHistogram histogram = counter.result();
    histogram.sampled = true;
    return histogram;
}

} // namespace shardscope
