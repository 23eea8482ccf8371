# `make fuzz` gives each parser FUZZ_SECONDS under ASan and UBSan, and `make fuzz-onnx` just that one.
# What they find goes to build/fuzz/findings.
FUZZ_TARGETS := modules programs dimensions onnx tvm npy safetensors multipart
FUZZ_SECONDS ?= 600
FUZZ := build/fuzz

.PHONY: fuzz fuzzer
fuzz: $(addprefix fuzz-,$(FUZZ_TARGETS))

fuzzer:
	@deploy/packages.sh fuzz
	@$(MAKE) --no-print-directory CC=clang BUILD=$(FUZZ) WERROR= CFLAGS="-O1 -g1 -w" \
	    SANITIZE=address,undefined,fuzzer-no-link $(FUZZ)/fuzzer

# The unrolled vector kernels take minutes to instrument in full, and parse nothing.
$(FUZZ)/obj/core/kernels/vector/%.o: LOCAL_FLAGS += -fno-sanitize=undefined,fuzzer-no-link

$(BUILD)/fuzzer: $(call objects_of,$(wildcard tests/fuzz/*.c)) $(BUILD)/librelax.a
	$(LINK) -fsanitize=fuzzer $^ $(CORE_LIBS) -o $@

$(FUZZ)/corpora: | all $(VENV)/.test
	$(VENV)/bin/python -m pytest tests/http --relaxd $(BUILD)/relaxd --record $(FUZZ)/recorded
	$(VENV)/bin/python tests/fuzz/seeds.py $(FUZZ)/recorded $@

# One kernel may outlast its deadline, which the daemon meets by ending the worker. So a slow input is
# kept to be looked at, but is no failure.
fuzz-%: fuzzer $(FUZZ)/corpora
	@mkdir -p $(FUZZ)/findings
	FUZZ_TARGET=$* $(FUZZ)/fuzzer $(FUZZ)/corpora/$* -artifact_prefix=$(FUZZ)/findings/$*- \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=32768 -timeout=10 -fork=1 -ignore_timeouts=1 $(FUZZ_FLAGS)
