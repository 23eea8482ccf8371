# The kernels' own benchmark, and their suites on instruction sets that this machine may lack.
# These programs link the kernels alone, so that a cross compiler needs no other library.
KERNEL_OBJECTS := $(filter $(addprefix $(BUILD)/obj/core/,base/% tensor/% kernels/%),$(CORE_OBJECTS))
KERNEL_SUITES := $(patsubst tests/unit/%.c,$(BUILD)/kernels/%,$(wildcard tests/unit/test_kernel_*.c))
KERNEL_HELPERS := $(call objects_of,tests/unit/testing.c tests/unit/kernel_testing.c)

.PHONY: bench-kernels kernel-suites test-neon test-avx512

# Needs libopenblas-dev. THREADS=2 times on two threads.
bench-kernels: $(BUILD)/bench/kernels
	$< $(THREADS)

# The loop that measures the peak needs its multiplications and additions fused.
$(BUILD)/obj/tests/bench/kernels.o: LOCAL_FLAGS += -ffp-contract=fast $(shell $(PKG_CONFIG) --cflags openblas)

$(BUILD)/bench/kernels: $(BUILD)/obj/tests/bench/kernels.o $(KERNEL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(shell $(PKG_CONFIG) --libs openblas) -lm -o $@

$(BUILD)/kernels/test_%: $(BUILD)/obj/tests/unit/test_%.o $(KERNEL_HELPERS) $(KERNEL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(LDLIBS) -lm -o $@

kernel-suites: $(KERNEL_SUITES)
	@for program in $^; do REQUIRED_ISA=$(REQUIRED_ISA) $(EMULATOR) $$program || exit 1; done

# This and the next need `deploy/packages.sh emulation`.
test-neon:
	$(MAKE) kernel-suites BUILD=$(BUILD)/neon REQUIRED_ISA=neon CC=aarch64-linux-gnu-gcc \
	    CFLAGS=-O2 CPPFLAGS=-Itests/cross LDFLAGS=-static EMULATOR=qemu-aarch64

# For a processor with AVX2 alone. Emulated vectors are slow to optimize.
test-avx512:
	$(MAKE) kernel-suites BUILD=$(BUILD)/avx512 REQUIRED_ISA=avx512 CFLAGS=-O1 \
	    CPPFLAGS=-DRX_EMULATED_AVX512 LDLIBS="$(shell $(PKG_CONFIG) --libs cmocka)" \
	    ISA_FLAGS_avx512="$(ISA_FLAGS_avx2) -Wno-psabi -include tests/cross/simde_avx512.h"
