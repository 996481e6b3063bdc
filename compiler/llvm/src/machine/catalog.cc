// Reads LLVM's tables of triples, CPUs and features for catalog.rs.

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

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
