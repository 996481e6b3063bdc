# Rules that compile models with firnc. They need GNU Make 4.3.
#
#   include firnc.mk
#   $(call firnc_library,NAME,GRAPH,CONFIG,CPP_CLASS)
#
# That makes NAME.o and NAME.h, and on demand NAME_test and NAME_benchmark. NAME can have a folder.
# These variables are read if they are set before the call:
#
#   NAME_CUSTOM_KERNELS, NAME_REPLACE_KERNELS   TARGET=FILE ...
#   NAME_SCHEDULE                               a file
#   NAME_BATCH_SIZES, NAME_TARGET_CPUS          lists
#   NAME_FLAGS, and FIRNC_FLAGS for all models  other flags of `firnc compile`
#   FIRNC_DUMP=1                                writes every stage into NAME.dump
#   FIRNC, FIRNC_TARGET_TRIPLE                  the compiler, and what it compiles for

ifeq ($(filter grouped-target,$(.FEATURES)),)
$(error firnc.mk needs GNU Make 4.3 or later)
endif

firnc_installed := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))../bin/firnc)
FIRNC ?= $(or $(firnc_installed),firnc)
FIRNC_TARGET_TRIPLE ?= $(shell $(CXX) -dumpmachine)

firnc_comma := ,
firnc_space := $(subst ,, )
firnc_commas = $(subst $(firnc_space),$(firnc_comma),$(strip $1))
firnc_quote = '$(subst ','\'',$1)'
firnc_flag = $(if $2,$(call firnc_quote,--$1=$2))
firnc_differ = $(if $(and $(findstring $1,$2),$(findstring $2,$1)),,yes)

# The arguments from here on are NAME, GRAPH, CONFIG and CPP_CLASS.
firnc_command = $(call firnc_quote,$(FIRNC)) compile $(strip \
  $(call firnc_flag,graph,$2) \
  $(call firnc_flag,config,$3) \
  $(call firnc_flag,cpp_class,$4) \
  $(call firnc_flag,output_prefix,$1) \
  $(call firnc_flag,out_depfile,$1.firnc.d) \
  $(call firnc_flag,out_test_program,$(if $4,$1_test.firnc.cc)) \
  $(call firnc_flag,out_benchmark_program,$(if $4,$1_benchmark.firnc.cc)) \
  $(call firnc_flag,dump_name,$(notdir $1)) \
  $(call firnc_flag,xla_dump_to,$(if $(filter-out 0,$(FIRNC_DUMP)),$1.dump)) \
  $(call firnc_flag,target_triple,$(FIRNC_TARGET_TRIPLE)) \
  $(call firnc_flag,target_cpu,$(call firnc_commas,$($1_TARGET_CPUS))) \
  $(call firnc_flag,batch_sizes,$(call firnc_commas,$($1_BATCH_SIZES))) \
  $(call firnc_flag,schedule,$($1_SCHEDULE)) \
  $(foreach kernel,$($1_CUSTOM_KERNELS),$(call firnc_flag,custom_kernel,$(kernel))) \
  $(foreach kernel,$($1_REPLACE_KERNELS),$(call firnc_flag,replace_kernel,$(kernel)))) \
  $(FIRNC_FLAGS) $($1_FLAGS)

# The depfile finds every file that firnc reads, but one that the build generates must also be
# known before the first run. A SavedModel's folder changes for reasons of its own.
firnc_inputs = $(if $(wildcard $2/.),,$2) $3 $($1_SCHEDULE) \
  $(foreach kernel,$($1_CUSTOM_KERNELS) $($1_REPLACE_KERNELS),$(lastword $(subst =, ,$(kernel))))

# NAME.firnc.cmd records the last command, so that new flags or XLA_FLAGS count as a change.
define firnc_rules
$1_firnc_command := $$(call firnc_command,$1,$2,$3,$4)
$1_firnc_record := $$(strip XLA_FLAGS=$$(XLA_FLAGS) $$($1_firnc_command))
$1_firnc_outputs := $1.h $1.o $(if $4,$1_test.firnc.cc $1_benchmark.firnc.cc)
FIRNC_FILES += $$($1_firnc_outputs) $1.firnc.d $1.firnc.cmd $1.dump $(if $4,$1_test $1_benchmark)

$$($1_firnc_outputs) &: $(firnc_inputs) \
    $$(if $$(call firnc_differ,$$(strip $$(file <$1.firnc.cmd)),$$($1_firnc_record)),firnc-force)
	@mkdir -p $(dir $1)
	$$($1_firnc_command)
	@printf '%s' $$(call firnc_quote,$$($1_firnc_record)) >$1.firnc.cmd

ifneq ($4,)
$1_test $1_benchmark: %: %.firnc.cc $1.o $1.h
	$$(CXX) -std=c++17 -pthread $$(CPPFLAGS) $$(CXXFLAGS) $$(LDFLAGS) \
	  $$(filter-out %.h,$$^) $$(LDLIBS) -o $$@
endif

.PHONY: firnc-force
-include $1.firnc.d

# A model is not to become the default goal by coming first.
.DEFAULT_GOAL := $(.DEFAULT_GOAL)
endef

firnc_define = $(eval $(firnc_rules))
firnc_library = $(call firnc_define,$(strip $1),$(strip $2),$(strip $3),$(strip $4))

# Set in a makefile, it reaches firnc as it does from the environment.
export XLA_FLAGS
