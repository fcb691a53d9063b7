#include "aot/Header.h"

#include "runtime/carried/Pool.h"

namespace tensmith::aot {
namespace {

using driver::Manifest;
using Buffer = Manifest::Buffer;
using Entry = Manifest::Entry;

constexpr char kPrelude[] = {
#embed "Prelude.h.in"
    , 0};

constexpr llvm::StringLiteral kTensorflowNames = R"(
#ifndef TENSMITH_AOT_TENSORFLOW_NAMES
#define TENSMITH_AOT_TENSORFLOW_NAMES
namespace tensorflow {
using XlaCompiledCpuFunction = ::tensmith::CompiledFunction;
using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
#ifndef TENSMITH_NO_HEAP
using std::string;
#endif
}
#endif
)";

/// The 16-bit floats are their bits.
std::string typeOf(const Buffer& buffer) {
  switch (const DType type = buffer.port.type) {
  case DType::Bool: return "bool";
  case DType::F32: return "float";
  case DType::F64: return "double";
  default: return format("{}int{}_t", isSigned(type) ? "" : "u", 8 * sizeOf(type));
  }
}

std::string floatLiteral(double value) { return format("{:e8}f", value); }

/// What a buffer is to the program: its place in the base class, and what its accessors are called.
struct Field {
  const Buffer& buffer;
  /// "arg", "var" or "result".
  llvm::StringRef role;
  /// Among those of its role, and among the base class's arguments or results.
  size_t position, index;
  /// Empty if it has no name.
  std::string word;
  bool readOnly = false;

  std::string numbered() const { return tensmith::format("{}{}", role, position); }
  std::string named() const { return word.empty() ? numbered() : tensmith::format("{}_{}", role, word); }
  std::string describe() const {
    std::string shape = toString(*buffer.port.shape);
    return format("{} {}{}", nameOf(buffer.port.type), shape, buffer.batched ? " for each sample" : "");
  }
};

std::vector<Field> fieldsOf(llvm::ArrayRef<Buffer> buffers, llvm::StringRef role, size_t first = 0) {
  Words words({"", "_data", "_size", "_count", "_scale", "_zero_point"}, {"data", "size"});
  std::vector<Field> fields;
  for (const auto [position, buffer] : llvm::enumerate(buffers))
    fields.push_back(
        {buffer, role, position, first + position, buffer.port.name().empty() ? "" : words.claim(buffer.port.name())});
  return fields;
}

class HeaderWriter {
public:
  HeaderWriter(const Manifest& manifest, const HeaderOptions& options)
      : manifest_(manifest), options_(options), prefix_(manifest.prefix), macros_(llvm::StringRef(prefix_).upper()) {
    Words words({"", "_arg0", "_result0"}, {"arg0", "result0"});
    for (const Entry& entry : manifest.entries) {
      const auto sameSignature = [&](const Entry& other) { return other.signature == entry.signature; };
      const int64_t shapes = llvm::count_if(manifest.entries, sameSignature);
      std::string name = shapes > 1 && shapes == std::ssize(manifest.entries) ? "" : entry.signature;
      entryWords_.push_back(words.claim(wordFor(name.append(shapesOf(entry)))));
    }
    for (const Buffer& variable : manifest.variables) offsets_.push_back(offsets_.back() + rounded(variable.bytes()));
  }

  std::string write() {
    line("/* Made by Tensmith for {} ({}). Link the object that was made with it. */", wordsOnly(manifest_.triple),
         wordsOnly(llvm::join(manifest_.cpus, ", ")));
    line("#ifndef TENSMITH_{0}_H\n#define TENSMITH_{0}_H\n\n{1}", prefix_, kPrelude);
    writeCommon();
    for (size_t index = 0; index < manifest_.entries.size(); ++index) writeFunctions(index);
    line("#ifdef __cplusplus{}", options_.tensorflowNames ? kTensorflowNames : "");
    for (const std::string& name : options_.name.namespaces) line("namespace {} {{", name);
    for (size_t index = 0; index < manifest_.entries.size(); ++index) writeClass(index);
    line("");
    for (const std::string& name : llvm::reverse(options_.name.namespaces)) line("} /* namespace {} */", name);
    line("#endif /* __cplusplus */\n\n#endif");
    return std::move(text_);
  }

private:
  template <class... Arguments>
  void line(const char* pattern, const Arguments&... arguments) {
    text_ += tensmith::format(pattern, arguments...) + "\n";
  }

  /// Safe within a comment.
  static std::string wordsOnly(std::string text) {
    std::erase_if(text,
                  [](char letter) { return !llvm::isAlnum(letter) && !llvm::StringRef("-_., ").contains(letter); });
    return text;
  }

  /// Those of the inputs that tell it from the other entries of its signature.
  std::string shapesOf(const Entry& entry) const {
    std::string shapes;
    for (const auto [index, input] : llvm::enumerate(entry.inputs)) {
      const auto differs = [&](const Entry& other) {
        return other.signature == entry.signature && other.inputs[index].port.shape != input.port.shape;
      };
      if (llvm::any_of(manifest_.entries, differs)) shapes += " " + toString(*input.port.shape);
    }
    return shapes;
  }

  int64_t rounded(int64_t bytes) const { return roundUp(bytes, manifest_.alignment); }
  int64_t poolBytes() const { return manifest_.hasPool ? runtime::poolBytes(manifest_.threads) : 0; }
  bool hasSeveral() const { return manifest_.entries.size() > 1; }

  std::vector<Field> variablesOf(size_t first) const {
    std::vector<Field> variables = fieldsOf(manifest_.variables, "var", first);
    for (const size_t position : options_.readOnlyVariables) variables[position].readOnly = true;
    return variables;
  }

  void writeCommon() {
    line("#define {}_FORMAT_VERSION {}", macros_, Manifest::kFormatVersion);
    line("#define {}_FINGERPRINT {}u", macros_, manifest_.fingerprint());
    line(
        "/* In bytes. The arena and the state must be aligned to 8, and run fastest when aligned to ..._ALIGNMENT. */");
    line("#define {}_ARENA_SIZE {}", macros_, std::ranges::max(manifest_.entries, {}, &Entry::arenaBytes).arenaBytes);
    line("#define {}_STATE_SIZE {}", macros_, offsets_.back());
    line("#define {}_ALIGNMENT {}", macros_, manifest_.alignment);
    line("#define {}_THREADS {}", macros_, manifest_.threads);
    if (manifest_.hasPool) line("#define {}_POOL_SIZE(threads) ({} * (threads))", macros_, runtime::poolBytes(1));
    for (const Field& variable : variablesOf(0)) {
      writeConstants(macros_, variable);
      line("#define {}_VAR{}_OFFSET {}", macros_, variable.position, offsets_[variable.position]);
    }
    line("\n#ifdef __cplusplus\nextern \"C\" {{\n#endif");
    line("/* What a status means. 0 is success. */\nconst char* {}_message(int status);", prefix_);
    line("/* The status that every run would return on account of this processor. */\nint {}_check_cpu(void);",
         prefix_);
    if (manifest_.hasPool) {
      line("/* Starts threads in ..._POOL_SIZE bytes, and returns the pool or null. `threads` counts the caller. */");
      line("void* {}_pool_start(void* memory, intptr_t threads);", prefix_);
      line("void {}_pool_run(void* pool, tensmith_task task, void* arguments, intptr_t count);", prefix_);
      line("void {}_pool_stop(void* pool);", prefix_);
    }
    line("/* What the functions below are built on. */");
    line("int {}_invoke(uintptr_t fingerprint, uintptr_t entry, const tensmith_context* context, uintptr_t batch,\n"
         "    const void* const* buffers);",
         prefix_);
    line("void {}_initialize(uintptr_t fingerprint, uintptr_t variable, void* destination);", prefix_);
    line("#ifdef __cplusplus\n}\n#endif\n");
    line("/* Gives every variable the value that it had in the model. */\nstatic inline void {}_reset(void* state) {{",
         prefix_);
    if (manifest_.variables.empty()) line("  (void)state;");
    for (size_t index = 0; index < manifest_.variables.size(); ++index)
      line("  {}_initialize({}_FINGERPRINT, {}, (char*)state + {});", prefix_, macros_, index, offsets_[index]);
    line("}\n");
  }

  void writeConstants(const std::string& owner, const Field& field) {
    const std::string name = owner + "_" + llvm::StringRef(field.numbered()).upper();
    line("/* {}: {} */", field.named(), field.describe());
    line("#define {0}_COUNT {1}\n#define {0}_SIZE {2}", name, field.buffer.count(), field.buffer.bytes());
    if (const auto& real = field.buffer.port.quantization)
      line("#define {0}_SCALE {1}\n#define {0}_ZERO_POINT ({2})", name, floatLiteral(real->scale), real->zeroPoint);
  }

  /// The first entry has the plain names, and each of several has names with its word.
  void writeFunctions(size_t index) {
    if (index == 0) writeFunction(index, "");
    if (hasSeveral()) writeFunction(index, "_" + entryWords_[index]);
  }

  void writeFunction(size_t index, const std::string& suffix) {
    const Entry& entry = manifest_.entries[index];
    std::string parameters = entry.batched() ? ", size_t batch" : "";
    std::vector<std::string> buffers;
    const auto pass = [&](llvm::ArrayRef<Field> fields, const char* qualifier) {
      for (const Field& field : fields) {
        writeConstants(macros_ + llvm::StringRef(suffix).upper(), field);
        parameters += format(",\n    {}{}* {}", qualifier, typeOf(field.buffer), buffers.emplace_back(field.named()));
      }
    };
    pass(fieldsOf(entry.inputs, "arg"), "const ");
    for (size_t variable = 0; variable < manifest_.variables.size(); ++variable)
      buffers.push_back(format("context->state ? (char*)context->state + {} : NULL", offsets_[variable]));
    pass(fieldsOf(entry.outputs, "result"), "");
    line("/* Returns a status. No result may overlap another buffer. */");
    line("static inline int {}_run{}(const tensmith_context* context{}) {{", prefix_, suffix, parameters);
    line("  const void* buffers[{}];", std::max<size_t>(buffers.size(), 1));
    for (const auto [position, buffer] : llvm::enumerate(buffers)) line("  buffers[{}] = {};", position, buffer);
    if (buffers.empty()) line("  buffers[0] = NULL;");
    line("  return {}_invoke({}_FINGERPRINT, {}, context, {}, buffers);\n}\n", prefix_, macros_, index,
         entry.batched() ? "batch" : "1");
  }

  void writeClass(size_t index) {
    const Entry& entry = manifest_.entries[index];
    const std::string worded = options_.name.name + "_" + entryWords_[index];
    const std::string name = index == 0 ? options_.name.name : worded;
    std::vector<Field> fields = fieldsOf(entry.inputs, "arg");
    for (const Field& field : variablesOf(entry.inputs.size())) fields.push_back(field);
    const size_t arguments = fields.size();
    for (const Field& field : fieldsOf(entry.outputs, "result")) fields.push_back(field);

    line("\nclass {} final : public ::tensmith::CompiledFunction {{\npublic:", name);
    line("  static constexpr size_t kNumArgs = {}, kNumVariables = {}, kNumResults = {};", arguments,
         manifest_.variables.size(), entry.outputs.size());
    line("  static constexpr size_t kArenaSize = {}, kStateSize = {};", entry.arenaBytes, offsets_.back());
    line("  static int64_t ArgSize(int index) {{ return static_cast<int64_t>(Describe().buffers[index].bytes); }");
    writeConstructors(name, entry, fields);
    for (const Field& field : fields) {
      line("\n  /* {} */", field.describe());
      if (field.role != "var" || field.word.empty()) writeAccessors(field, field.numbered());
      if (!field.word.empty()) writeAccessors(field, field.named());
    }
    line("\nprivate:");
    writeDescription(index, fields);
    line("  void* table_[{}];\n};", std::max<size_t>(2 * fields.size(), 1));
    if (index == 0 && hasSeveral()) line("using {} = {};", worded, name);
  }

  void writeConstructors(const std::string& name, const Entry& entry, llvm::ArrayRef<Field> fields) {
    int64_t fixed = manifest_.alignment + rounded(entry.arenaBytes) + rounded(poolBytes()), perSample = 0;
    for (const Field& field : fields) (field.buffer.batched ? perSample : fixed) += rounded(field.buffer.bytes());
    const char* parameter = entry.batched() ? ", size_t batch = 1" : "";
    const char* batch = entry.batched() ? "batch" : "1";
    constexpr const char* kMode = "AllocMode mode = AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS";
    line("\n#ifndef TENSMITH_NO_HEAP");
    line("  {}({}{})\n      : CompiledFunction(Describe()) {{ Start(table_, mode, {}); }\n#endif", name, kMode,
         parameter, batch);
    line("  /* Lives in the caller's memory, of which MemoryBytes() is always enough. */");
    line("  {}(void* memory, size_t bytes, {}{})\n      : CompiledFunction(Describe()) {{ Start(table_, mode, {}, "
         "memory, bytes); }",
         name, kMode, parameter, batch);
    if (!entry.batched()) return line("  static constexpr size_t MemoryBytes() {{ return {}; }", fixed);
    line("  static constexpr size_t MemoryBytes(size_t batch = 1) {{ return {} + {} * batch; }", fixed, perSample);
    line("  size_t batch() const {{ return batch_; }");
    line("  /* Returns false if there is no memory for it. Growing moves and clears the instance's own buffers. */");
    line("  bool set_batch(size_t batch) {{ return Resize(batch); }");
  }

  void writeAccessors(const Field& field, const std::string& name) {
    const Buffer& buffer = field.buffer;
    const std::string type = typeOf(buffer);
    const char* kind = field.role == "result" ? "result" : "arg";
    const std::string settable = field.role == "arg" ? "const void" : field.readOnly ? "const " + type : type;
    line("  void set_{}_data({}* data) {{ set_{}_data({}, data); }", name, settable, kind, field.index);
    std::vector<std::string> parameters;
    std::string offset = "0";
    for (const auto [axis, size] : llvm::enumerate(*buffer.port.shape)) {
      parameters.push_back(format("size_t dim{}", axis));
      offset = axis == 0 ? "dim0" : format(axis == 1 ? "{} * {} + dim{}" : "({}) * {} + dim{}", offset, size, axis);
    }
    for (const bool constant : {false, true}) {
      if (!constant && field.readOnly) continue;
      const std::string element = constant ? "const " + type : type;
      const char* qualifier = constant ? " const" : "";
      line("  {0}* {1}_data(){2} {{ return static_cast<{0}*>({3}_data({4})); }", element, name, qualifier, kind,
           field.index);
      line("  {0}& {1}({2}){3} {{ return {1}_data()[{4}]; }", element, name, llvm::join(parameters, ", "), qualifier,
           offset);
    }
    // tfcompile's sizes are of type int.
    const char* integer = buffer.bytes() > INT32_MAX ? "int64_t" : "int";
    for (const auto& [ending, amount] : {std::pair("size", buffer.bytes()), std::pair("count", buffer.count())})
      if (buffer.batched)
        line("  size_t {}_{}() const {{ return {} * batch_; }", name, ending, amount);
      else
        line("  static constexpr {} {}_{}() {{ return {}; }", integer, name, ending, amount);
    if (const auto& real = buffer.port.quantization) {
      line("  static constexpr float {}_scale() {{ return {}; }", name, floatLiteral(real->scale));
      line("  static constexpr int {}_zero_point() {{ return {}; }", name, real->zeroPoint);
    }
  }

  void writeDescription(size_t index, llvm::ArrayRef<Field> fields) {
    const Entry& entry = manifest_.entries[index];
    line("  static const Description& Describe() {{\n    static const Buffer buffers[] = {{");
    for (const Field& field : fields)
      line("        {{{}, {}, {}},", stringLiteral(field.buffer.port.name()), field.buffer.bytes(),
           field.buffer.batched);
    if (fields.empty()) line("        {{\"\", 0, false},");
    line("    };\n    static const Description description = {{");
    line("        {}_FINGERPRINT, {}, {}, {}, {}, buffers, {}, {}, {}, {},", macros_, index, entry.inputs.size(),
         manifest_.variables.size(), entry.outputs.size(), entry.arenaBytes, manifest_.alignment, poolBytes(),
         manifest_.threads);
    line("        ::{0}_invoke, ::{0}_initialize, ::{0}_message,", prefix_);
    line("        {}};", manifest_.hasPool ? format("::{0}_pool_start, ::{0}_pool_run, ::{0}_pool_stop", prefix_)
                                           : "nullptr, nullptr, nullptr");
    line("    return description;\n  }");
  }

  const Manifest& manifest_;
  const HeaderOptions& options_;
  std::string prefix_, macros_;
  std::vector<std::string> entryWords_;
  /// Of each variable in the state, and then its size.
  std::vector<int64_t> offsets_{0};
  std::string text_;
};

} // namespace

std::string headerFor(const Manifest& manifest, const HeaderOptions& options) {
  return HeaderWriter(manifest, options).write();
}

} // namespace tensmith::aot
