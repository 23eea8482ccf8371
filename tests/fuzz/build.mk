# `make fuzz` gives each parser FUZZ_SECONDS under ASan and UBSan, and `make fuzz-onnx` just that one.
# What they find goes to build/fuzz/findings. Once it is fixed, tests/fuzz/findings keeps it.
FUZZ_TARGETS := modules programs dimensions onnx tvm tvmscript npy safetensors multipart
FUZZ_SECONDS ?= 600
FUZZ := build/fuzz

.PHONY: fuzz fuzzer
fuzz: $(addprefix fuzz-,$(FUZZ_TARGETS))

fuzzer:
	@deploy/packages.sh fuzz
	@$(MAKE) --no-print-directory CC=clang BUILD=$(FUZZ) WERROR= CFLAGS="-O1 -g1 -w" \
	    SANITIZE=address,undefined,fuzzer-no-link $(FUZZ)/fuzzer

# Tracing comparisons takes a third of the time, and helps only to guess the words of a format.
$(FUZZ)/obj/%.o: LOCAL_FLAGS += $(if $(filter core/formats/%,$<),,-fno-sanitize-coverage=trace-cmp)
$(FUZZ)/obj/tests/%.o: LOCAL_FLAGS += -fno-sanitize=fuzzer-no-link
# The unrolled vector kernels take minutes to instrument in full, and parse nothing. They stay rolled
# where they see the macro that GCC has for ASan.
$(FUZZ)/obj/core/kernels/vector/%.o: LOCAL_FLAGS += -fno-sanitize=undefined,fuzzer-no-link -D__SANITIZE_ADDRESS__

GUARDED_ALLOCATORS := rx_arena_alloc rx_arena_buffer rx_arena_copy rx_string_copy rx_vector_grow

$(BUILD)/fuzzer: $(call objects_of,$(wildcard tests/fuzz/*.c)) $(BUILD)/librelax.a
	$(LINK) -fsanitize=fuzzer $(GUARDED_ALLOCATORS:%=-Wl,--wrap=%) $^ $(CORE_LIBS) -o $@

$(FUZZ)/corpora: | all $(VENV)/.test
	$(VENV)/bin/python -m pytest tests/http --relaxd $(BUILD)/relaxd --record $(FUZZ)/recorded
	$(VENV)/bin/python tests/fuzz/seeds.py $(FUZZ)/recorded $@

fuzz-%: fuzzer $(FUZZ)/corpora
	@tests/fuzz/run.sh $(FUZZ) $* $(FUZZ_SECONDS) $(FUZZ_FLAGS)
