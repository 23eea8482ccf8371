# vector/ is compiled as portable C like any other source, and once more for each instruction set
# of the target.
MACHINE := $(shell $(CC) -dumpmachine)
ISAS := $(if $(filter x86_64-%,$(MACHINE)),avx2 avx512) $(if $(filter aarch64-%,$(MACHINE)),neon)
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512dq
VECTOR_SOURCES := $(wildcard core/kernels/vector/*.c)

define isa_rules
CORE_OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.$(1).o,$(VECTOR_SOURCES))
$(BUILD)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(LOCAL_FLAGS) -DRX_ISA_$(1) $$(ISA_FLAGS_$(1)) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rules,$(isa))))

# These plain loops are left to the compiler to vectorize, which GCC does only at -O3.
AUTOVECTORIZED := $(addprefix core/kernels/,elements/walk.c reference/typed_loops.c reference/casts.c)
$(call objects_of,$(AUTOVECTORIZED)): LOCAL_FLAGS += $(if $(SANITIZE),,-O3)

# One indirect jump for every instruction of the bytecode is predicted badly; compares are not.
$(call objects_of,core/kernels/interpreter/bytecode.c): LOCAL_FLAGS += -fno-jump-tables
