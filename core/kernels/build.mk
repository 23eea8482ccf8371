# vector/ is compiled as portable C like any other source, and once more for each instruction set
# of the target.
MACHINE := $(shell $(CC) -dumpmachine)
ISAS := $(if $(filter x86_64-%,$(MACHINE)),avx2 avx512) $(if $(filter aarch64-%,$(MACHINE)),neon)
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512dq -mavx512bw -mavx512vl
VECTOR_SOURCES := $(wildcard core/kernels/vector/*.c)

# An extension is a set with more instructions. It shares the set's kernels, except for those of
# EXTENDED_SOURCES, which are compiled for it too.
EXTENSIONS_avx2 := avx_vnni
EXTENSIONS_avx512 := $(if $(findstring RX_EMULATED_AVX512,$(CPPFLAGS)),,avx512_vnni avx512_bf16)
EXTENSIONS_neon := neon_dot
ISA_FLAGS_avx_vnni := $(ISA_FLAGS_avx2) -mavxvnni
ISA_FLAGS_avx512_vnni := $(ISA_FLAGS_avx512) -mavx512vnni
ISA_FLAGS_avx512_bf16 := $(ISA_FLAGS_avx512_vnni) -mavx512bf16
ISA_FLAGS_neon_dot := -march=armv8.2-a+dotprod
EXTENDED_SOURCES := core/kernels/vector/compact_rounding.c
EXTENDED_SOURCES += core/kernels/vector/table.c
EXTENDED_SOURCES += core/kernels/vector/byte_products.c

# Takes a set or an extension, the set that it builds on, and the sources.
define isa_rules
CORE_OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.$(1).o,$(3))
$(BUILD)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(LOCAL_FLAGS) -DRX_ISA_$(2) -DRX_EXTENSION=$(1) $$(ISA_FLAGS_$(1)) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rules,$(isa),$(isa),$(VECTOR_SOURCES))) \
    $(foreach more,$(EXTENSIONS_$(isa)),$(eval $(call isa_rules,$(more),$(isa),$(EXTENDED_SOURCES)))))

# These plain loops are left to the compiler to vectorize, which GCC does only at -O3.
AUTOVECTORIZED := $(addprefix core/kernels/,elements/walk.c reference/typed_loops.c reference/casts.c)
$(call objects_of,$(AUTOVECTORIZED)): LOCAL_FLAGS += $(if $(SANITIZE),,-O3)

# One indirect jump for every instruction of the bytecode is predicted badly; compares are not.
$(call objects_of,core/kernels/interpreter/bytecode.c): LOCAL_FLAGS += -fno-jump-tables
