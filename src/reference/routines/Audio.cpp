// TensorFlow's audio front end: WAV files, spectrograms and mel-frequency cepstra. It computes in double precision.
#include "reference/Elements.h"
#include "reference/Fourier.h"
#include "reference/Routine.h"
#include "support/Decimal.h"

#include <llvm/Support/EndianStream.h>

#include <numbers>

namespace tensmith::reference {
namespace {

using llvm::StringRef;
using llvm::support::endian::read16le;
using llvm::support::endian::read32le;

constexpr float kFullScale = 1 << 15;

/// The contents of the first chunk of a RIFF file with this tag.
StringRef chunkOf(StringRef file, StringRef tag) {
  for (StringRef rest = file.drop_front(12); rest.size() >= 8;) {
    const size_t size = read32le(rest.data() + 4);
    if (rest.starts_with(tag)) {
      if (size > rest.size() - 8)
        fail("the WAV file is cut short: its '{}' chunk has {} of {} bytes", tag, rest.size() - 8, size);
      return rest.substr(8, size);
    }
    rest = rest.substr(8 + size + size % 2);
  }
  fail("the WAV file has no '{}' chunk", tag);
}

Tensors decodeWav(const Call& call) {
  const StringRef file = call.strings(0)[0];
  if (!file.starts_with("RIFF") || file.substr(8, 4) != "WAVE")
    fail("expected the contents of a WAV file, but found {}", excerpt(file.take_front(12)));
  const StringRef header = chunkOf(file, "fmt ");
  if (header.size() < 16) fail("the WAV file's format chunk has {} bytes, not 16", header.size());
  const int64_t encoding = read16le(header.data());
  const int64_t channels = read16le(header.data() + 2);
  const int64_t bits = read16le(header.data() + 14);
  if (encoding != 1 || bits != 16)
    fail("only 16-bit PCM can be decoded, but the WAV file has format {} with {} bits", encoding, bits);
  if (channels == 0) fail("the WAV file has no channels");
  const StringRef data = chunkOf(file, "data");
  const int64_t samples = std::ssize(data) / (2 * channels);
  const ShapeRef wanted = call.resultShape();
  const Shape shape{wanted[0] == kFree ? samples : wanted[0], wanted[1] == kFree ? channels : wanted[1]};
  const Tensor audio(DType::F32, shape);
  float* next = audio.values<float>().data();
  for (int64_t sample = 0; sample < std::min(samples, shape[0]); ++sample)
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const char* source = data.data() + 2 * (sample * channels + std::min(channel, channels - 1));
      *next++ = static_cast<int16_t>(read16le(source)) / kFullScale;
    }
  return {audio, Tensor::of<uint32_t>({}, read32le(header.data() + 4))};
}

Tensors encodeWav(const Call& call) {
  const int64_t channels = call[0].shape()[1];
  const int64_t rate = call[1].integerAt(0);
  const int64_t bytes = 2 * call[0].count();
  if (rate < 1 || channels < 1 || channels > INT16_MAX || bytes > UINT32_MAX - 44)
    fail("a WAV file cannot hold {} samples at the rate {}", toString(call[0].shape()), rate);
  std::string file;
  llvm::raw_string_ostream stream(file);
  llvm::support::endian::Writer writer(stream, llvm::endianness::little);
  stream << "RIFF";
  writer.write<uint32_t>(36 + bytes);
  stream << "WAVEfmt ";
  // Pairs of 16-bit fields: the encoding with the channels, and the bytes of a frame with the bits of a sample.
  for (const int64_t word : {int64_t{16}, 1 | channels << 16, rate, 2 * rate * channels, 2 * channels | 16 << 16})
    writer.write<uint32_t>(word);
  stream << "data";
  writer.write<uint32_t>(bytes);
  for (const float x : call[0].values<float>())
    writer.write<int16_t>(std::isnan(x) ? 0 : std::clamp(std::round(x * kFullScale), -kFullScale, kFullScale - 1));
  return {Tensor::of<std::string>({}, file)};
}

/// The frames are weighted by a periodic Hann window, and padded to a power of 2.
Tensors spectrogram(const Call& call) {
  const llvm::ArrayRef<float> audio = call[0].values<float>();
  const ShapeRef shape = call.resultShape();
  const int64_t stride = call.integer("stride");
  const bool squared = call.flag("magnitude_squared");
  weigh<Complex>({4, shape[2]});
  std::vector<double> window(call.integer("window_size"));
  for (auto [index, weight] : llvm::enumerate(window))
    weight = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * index / window.size());
  std::vector<Complex> frame(2 * (shape[2] - 1));
  const FourierTransform transform(std::ssize(frame));
  const Tensor result = call.newResult();
  float* next = result.values<float>().data();
  for (int64_t channel = 0; channel < shape[0]; ++channel)
    for (int64_t step = 0; step < shape[1]; ++step) {
      llvm::fill(frame, 0);
      for (size_t i = 0; i < window.size(); ++i) frame[i] = window[i] * audio[(step * stride + i) * shape[0] + channel];
      transform(frame.data());
      for (int64_t bin = 0; bin < shape[2]; ++bin) {
        const double power = frame[bin].real() * frame[bin].real() + frame[bin].imag() * frame[bin].imag();
        *next++ = squared ? power : std::sqrt(power);
      }
    }
  return {result};
}

/// Triangular filters whose corners are evenly spaced in mels.
class MelFilterbank {
public:
  MelFilterbank(const Call& call, int64_t bins) : channels_(call.integer("filterbank_channel_count")) {
    const double low = call.real("lower_frequency_limit");
    const double high = call.real("upper_frequency_limit");
    const int64_t rate = call[1].integerAt(0);
    if (bins < 2) fail("a spectrogram needs at least 2 frequencies, but has {}", bins);
    const double binWidth = 0.5 * rate / (bins - 1);
    if (!(rate > 0 && low >= 0 && high > low && high / binWidth < bins))
      fail("the band from {} to {} Hz does not fit the sample rate {}", decimal(low), decimal(high), rate);
    const double spacing = (mel(high) - mel(low)) / (channels_ + 1);
    for (auto bin = static_cast<int64_t>(1.5 + low / binWidth); bin <= static_cast<int64_t>(high / binWidth); ++bin) {
      const double position = (mel(bin * binWidth) - mel(low)) / spacing;
      const int64_t corner = std::clamp<int64_t>(static_cast<int64_t>(position), 0, channels_);
      shares_.push_back({bin, corner, position - corner});
    }
  }

  /// The logarithm of each filter's sum of magnitudes.
  std::vector<double> operator()(const float* powers) const {
    std::vector<double> sums(channels_ + 2);
    for (const Share& share : shares_) {
      const double magnitude = std::sqrt(static_cast<double>(powers[share.bin]));
      sums[share.corner] += magnitude * (1 - share.fraction);
      sums[share.corner + 1] += magnitude * share.fraction;
    }
    for (double& sum : sums) sum = std::log(std::max(sum, 1e-12));
    return {sums.begin() + 1, sums.end() - 1};
  }

private:
  /// A bin lies `fraction` of the way from a corner to the next. Filter i peaks at corner i + 1.
  struct Share {
    int64_t bin, corner;
    double fraction;
  };

  static double mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

  int64_t channels_;
  std::vector<Share> shares_;
};

Tensors mfcc(const Call& call) {
  const int64_t bins = call[0].shape()[2];
  const int64_t channels = call.integer("filterbank_channel_count");
  const int64_t coefficients = call.resultShape()[2];
  weigh<double>({coefficients + 2, channels});
  const MelFilterbank filterbank(call, bins);
  std::vector<double> cosines;
  for (int64_t k = 0; k < coefficients; ++k)
    for (int64_t i = 0; i < channels; ++i)
      cosines.push_back(std::sqrt(2.0 / channels) * std::cos(std::numbers::pi * k * (i + 0.5) / channels));
  const Tensor result = call.newResult();
  float* next = result.values<float>().data();
  for (int64_t start = 0; start < call[0].count(); start += bins) {
    const std::vector<double> energies = filterbank(&call[0].values<float>()[start]);
    for (int64_t k = 0; k < coefficients; ++k)
      *next++ = std::inner_product(energies.begin(), energies.end(), &cosines[k * channels], 0.0);
  }
  return {result};
}

constexpr Definition kDefinitions[] = {
    {"AudioSpectrogram", spectrogram},
    {"DecodeWav", decodeWav},
    {"EncodeWav", encodeWav},
    {"Mfcc", mfcc},
};

} // namespace

Definitions audioRoutines() { return kDefinitions; }

} // namespace tensmith::reference
