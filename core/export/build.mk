# An export is made of the runtime's own files, so the library holds a copy of them. Their objects
# tell which source needs which, so that an archive can leave out the rest.
EXPORTED_OBJECTS := $(RUNTIME_OBJECTS) $(filter $(BUILD)/obj/core/library/%,$(CORE_OBJECTS)) \
    $(call objects_of,core/formats/npy.c core/formats/tensor_files.c core/library/programs/run.c)
EMBEDDED_FILES := $(sort core/flags.mk core/formats/npy.c $(wildcard core/formats/tensor_files.* \
    core/dim/evaluate.* include/relax/*.h) $(shell find $(addprefix core/,base tensor kernels \
    runtime library export/templates) -type f -name '[A-Za-z]*'))

$(call objects_of,core/export/sources.c): $(BUILD)/embedded_files.inc
$(call objects_of,core/export/sources.c): private LOCAL_FLAGS += $(CORE_FLAGS) -I$(BUILD)

# clang-tidy's "objects" have no symbols.
$(BUILD)/embedded_files.inc: core/export/embed.awk $(EMBEDDED_FILES) $(if $(TIDY),,$(EXPORTED_OBJECTS))
	@mkdir -p $(@D)
	@$(if $(TIDY),true,$(shell $(CC) -print-prog-name=nm) -A -g $(EXPORTED_OBJECTS)) > $@.symbols
	@awk -v files='$(EMBEDDED_FILES)' -v objects=$(BUILD)/obj/ -f $< $@.symbols > $@
