#include "formats/keras/Slots.h"

#include <llvm/ADT/STLExtras.h>

namespace tensmith::keras {
namespace {

class Slots {
public:
  explicit Slots(const Object& config) : config_(config) {}

  const Object& option(llvm::StringRef name) const { return config_[name]; }

  void add(const llvm::Twine& name, bool present = true) {
    if (present) all.push_back({name.str(), true});
  }

  /// Weights that training does not fit.
  void addStatistics(llvm::ArrayRef<const char*> names) {
    for (const char* name : names) all.push_back({name, false});
  }

  void addAffine(llvm::StringRef part, llvm::ArrayRef<const char*> kernels = {"kernel"}) {
    for (const char* kernel : kernels) add(part + kernel);
    add(part + "bias", option("use_bias").flag(true));
  }

  std::vector<Slot> all;

private:
  const Object& config_;
};

void affine(Slots& slots) { slots.addAffine(""); }
void separable(Slots& slots) { slots.addAffine("", {"kernel", "pointwise_kernel"}); }
void cell(Slots& slots) { slots.addAffine("", {"kernel", "recurrent_kernel"}); }
void recurrent(Slots& slots) { slots.addAffine("cell/", {"kernel", "recurrent_kernel"}); }
void embedding(Slots& slots) { slots.add("embeddings"); }

void einsum(Slots& slots) {
  slots.add("kernel");
  slots.add("bias", !slots.option("bias_axes").isNone());
}

void reversibleEmbedding(Slots& slots) {
  embedding(slots);
  slots.add("reverse_embeddings", !slots.option("tie_weights").flag(true));
}

void scaleAndShift(Slots& slots) {
  const bool onlyScales = slots.option("rms_scaling").flag();
  slots.add("gamma", slots.option("scale").flag(true) || onlyScales);
  slots.add("beta", slots.option("center").flag(true) && !onlyScales);
}

void batchNormalization(Slots& slots) {
  scaleAndShift(slots);
  slots.addStatistics({"moving_mean", "moving_variance"});
  if (slots.option("renorm").flag()) slots.addStatistics({"moving_stddev", "renorm_mean", "renorm_stddev"});
}

void normalization(Slots& slots) {
  if (slots.option("mean").isNone()) slots.addStatistics({"mean", "variance", "count"});
}

void headedAttention(Slots& slots) {
  slots.addAffine("query_dense/");
  slots.addAffine("key_dense/");
  if (slots.option("use_gate").flag()) slots.addAffine("gate_dense/");
  slots.addAffine("value_dense/");
  slots.addAffine("output_dense/");
}

void attention(Slots& slots) {
  slots.add("scale", slots.option("use_scale").flag());
  slots.add("concat_score_weight", slots.option("score_mode").textOr("") == "concat");
}

struct Row {
  llvm::StringLiteral family;
  void (*list)(Slots&);
};

constexpr Row kRows[] = {
    {"AdditiveAttention", attention},
    {"Attention", attention},
    {"BatchNormalization", batchNormalization},
    {"BatchNormalizationV1", batchNormalization},
    {"ConvLSTMND", recurrent},
    {"ConvND", affine},
    {"ConvNDTranspose", affine},
    {"Dense", affine},
    {"DepthwiseConvND", affine},
    {"EinsumDense", einsum},
    {"Embedding", embedding},
    {"GRU", recurrent},
    {"GRUCell", cell},
    {"GroupNormalization", scaleAndShift},
    {"GroupedQueryAttention", headedAttention},
    {"LSTM", recurrent},
    {"LSTMCell", cell},
    {"LayerNormalization", scaleAndShift},
    {"LayerScale", [](Slots& slots) { slots.add("gamma", !slots.option("projection_dim").isNone()); }},
    {"MultiHeadAttention", headedAttention},
    {"Normalization", normalization},
    {"PReLU", [](Slots& slots) { slots.add("alpha"); }},
    {"RMSNormalization", [](Slots& slots) { slots.add("scale"); }},
    {"ReversibleEmbedding", reversibleEmbedding},
    {"SeparableConvND", separable},
    {"SimpleRNN", recurrent},
    {"SimpleRNNCell", cell},
    {"SpectralNormalization", [](Slots& slots) { slots.addStatistics({"vector_u"}); }},
    {"SyncBatchNormalization", batchNormalization},
};

} // namespace

std::vector<Slot> slotsOf(const Layer& layer) {
  Slots slots(layer.config);
  const std::string family = layer.family();
  for (const Row& row : kRows)
    if (row.family == family && !layer.custom) row.list(slots);
  return slots.all;
}

} // namespace tensmith::keras
