// A loaded model, which its handle and its functions share.
#pragma once

#include "api/Boundary.h"
#include "api/Isolation.h"
#include "driver/run/Model.h"

namespace tensmith::api {

class TfliteTables;

class Model {
public:
  /// The options' loading has the files.
  explicit Model(const driver::Options& options);
  ~Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// These never change, so they need no turn.
  const driver::Loading& loading() const { return loading_; }
  const std::string& formatName() const { return formatName_; }

  /// Waits for the model's turn, and gives `work` the driver's model on this thread.
  template <class Work>
  void use(Work work) {
    const std::scoped_lock lock(turn_);
    if (abandoned_) refuse();
    try {
      work(*model_);
    } catch (const Abandoned&) {
      abandoned_ = true;
      throw;
    }
  }
  /// The same under isolate(), for work that may parse the model.
  void useIsolated(const std::function<void(driver::Model&)>& work) {
    use([&](driver::Model& model) { isolate([&] { work(model); }); });
  }
  /// Destroys something that refers to the driver's model, unless that was abandoned.
  template <class Part>
  void dispose(std::unique_ptr<Part> part) {
    const std::scoped_lock lock(turn_);
    abandoned_ ? void(part.release()) : part.reset();
  }

  llvm::ArrayRef<const char*> signatures();
  const TfliteTables& tflite();

private:
  [[noreturn]] static void refuse();

  Turn turn_;
  bool abandoned_ = false;
  driver::Loading loading_;
  std::string formatName_;
  std::unique_ptr<driver::Model> model_;
  std::vector<std::string> keys_;
  std::vector<const char*> keyTexts_;
  std::unique_ptr<const TfliteTables> tflite_;
};

/// isolate(), for work on no loaded model. A fork waits for it.
void isolateAlone(const std::function<void()>& work);

} // namespace tensmith::api

struct tensmith_model {
  std::shared_ptr<tensmith::api::Model> shared;
};
