// What LLVM's C API cannot do: read its tables of triples, CPUs and features, for
// machine/catalog.rs, and hand over output and stack slots as they are made, for session.rs.

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

namespace {

// Takes bytes that belong at an offset: the end so far, or an earlier place that is being patched.
using Write = void (*)(void* state, uint64_t offset, const char* bytes, size_t length);

class Stream : public llvm::raw_pwrite_stream {
 public:
  Stream(void* state, Write write) : state_(state), write_(write) { SetBufferSize(1 << 16); }
  ~Stream() override { flush(); }

 private:
  void write_impl(const char* bytes, size_t length) override {
    write_(state_, end_, bytes, length);
    end_ += length;
  }
  void pwrite_impl(const char* bytes, size_t length, uint64_t offset) override {
    flush();
    write_(state_, offset, bytes, length);
  }
  uint64_t current_pos() const override { return end_; }

  void* state_;
  Write write_;
  uint64_t end_ = 0;
};

struct StackSlots : llvm::DiagnosticHandler {
  explicit StackSlots(const llvm::DiagnosticHandler& handler) : DiagnosticHandler(handler) {}
  bool isAnyRemarkEnabled() const override { return true; }
  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return pass == "stack-frame-layout";
  }
};

}  // namespace

// Makes the context's handler get a remark for each function, which lists its stack slots.
extern "C" void firnc_report_stack_slots(llvm::LLVMContext* context) {
  context->setDiagnosticHandler(std::make_unique<StackSlots>(*context->getDiagHandlerPtr()),
                                /*RespectFilters=*/true);
}

extern "C" bool firnc_generate(llvm::TargetMachine* machine, llvm::Module* module, bool as_assembly,
                               void* state, Write write) {
  using Kind = llvm::CodeGenFileType;
  Stream stream(state, write);
  llvm::legacy::PassManager passes;
  const Kind kind = as_assembly ? Kind::AssemblyFile : Kind::ObjectFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, kind)) return false;
  passes.run(*module);
  return true;
}

// Calls `report` with each fact. It reports none if LLVM has no code generator for the triple.
extern "C" void firnc_read_catalog(const char* triple_name, const char* cpu, const char* features,
                                   void* state,
                                   void (*report)(void*, char, const char*, size_t)) {
  auto say = [&](char kind, llvm::StringRef name) { report(state, kind, name.data(), name.size()); };
  llvm::Triple triple(triple_name);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target) return;

  say('a', llvm::Triple::getArchTypeName(triple.getArch()));
  say('o', llvm::Triple::getObjectFormatTypeName(triple.getObjectFormat()));
  if (triple.getVendor() == llvm::Triple::UnknownVendor) say('V', triple.getVendorName());
  if (triple.getOS() == llvm::Triple::UnknownOS) say('S', triple.getOSName());
  if (triple.getEnvironment() == llvm::Triple::UnknownEnvironment) {
    say('E', triple.getEnvironmentName());
  }

  std::unique_ptr<llvm::MCSubtargetInfo> info(target->createMCSubtargetInfo(triple, cpu, features));
  for (const auto& processor : info->getAllProcessorDescriptions()) say('c', processor.Key);
  for (const auto& feature : info->getAllProcessorFeatures()) {
    say('f', feature.Key);
    if (info->hasFeature(feature.Value)) say('+', feature.Key);
  }
}
