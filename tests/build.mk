# Each tests/unit/test_*.c is a cmocka program; the other C files there are shared helpers.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_HELPERS := $(call objects_of,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)) tests/fuzz/targets.c)
UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

.PHONY: unit-tests
$(BUILD)/obj/tests/%.o: LOCAL_FLAGS += -Icore -ffp-contract=off

$(BUILD)/tests/libhelpers.a: $(UNIT_HELPERS)
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/tests/libhelpers.a $(BUILD)/librelax.a
	$(LINK) $^ $(CORE_LIBS) $(shell $(PKG_CONFIG) --libs cmocka) -o $@

UNIT_PROGRAMS += $(BUILD)/tests/test_plan_alone
$(BUILD)/tests/test_plan_alone: $(call objects_of,tests/runtime/test_plan_alone.c tests/unit/testing.c) \
                                $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lm $(shell $(PKG_CONFIG) --libs cmocka) -o $@

unit-tests: $(UNIT_PROGRAMS)
	@failed=0; for program in $^; do $$program || failed=1; done; exit $$failed

include tests/kernels.mk

# It fails if an instruction set is slower than one that it extends.
bench-kernels: bench-sets

.PHONY: bench-formats bench-weights bench-loops bench-sets
bench-formats bench-loops bench-weights bench-sets: bench-%: $(BUILD)/bench/%
	$<

$(addprefix $(BUILD)/bench/,formats loops weights sets): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/librelax.a
	@mkdir -p $(@D)
	$(LINK) $^ $(CORE_LIBS) -o $@
include tests/peers/build.mk

# The page, in Chromium, which `deploy/packages.sh browser` installs.
.PHONY: browser-tests
browser-tests: all $(VENV)/.browser
	PYTHONPATH=tests/browser $(VENV)/bin/python -m pytest -p conftest -p browsing tests/browser \
	    --relaxd $(BUILD)/relaxd $(ARGS)

# ARGS="--threads 2 --skip memory bert" goes to tests/bench/bench.py, which has --help.
.PHONY: bench bench-models
bench: bench-models
	@$(MAKE) --no-print-directory -j1 bench-export bench-decode bench-kernels bench-weights bench-formats \
	    bench-checks bench-batching bench-growth bench-trees bench-llama

# These measure errors more than speed, so `make bench` leaves them out.
.PHONY: bench-precision bench-quantized
bench-precision bench-quantized: bench-%: all $(VENV)/.bench
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/$*.py --relaxd $(BUILD)/relaxd $(ARGS)

bench-models: all $(VENV)/.bench
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/bench.py --relaxd $(BUILD)/relaxd $(ARGS)

.PHONY: bench-decode
bench-decode: all $(VENV)/.ci
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/decode.py --relaxd $(BUILD)/relaxd $(DECODE_ARGS)

.PHONY: bench-batching
bench-batching: all $(VENV)/.ci
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/batching.py --relaxd $(BUILD)/relaxd $(ARGS)

.PHONY: bench-trees
bench-trees: all $(VENV)/.classical
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/trees.py $(BUILD)/relaxd

.PHONY: bench-steps
bench-steps: all $(VENV)/.test
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/steps.py --relaxd $(BUILD)/relaxd

include tests/bench/llama.mk tests/fuzz/build.mk

# Each reader and pass at two sizes. ARGS="--only ONNX --size 5000" goes to tests/bench/growth.py.
.PHONY: bench-growth
bench-growth: all $(VENV)/.test
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/growth.py $(BUILD)/relaxd $(ARGS)

# Exports with clang, CMake, AArch64 and MPI: see `deploy/packages.sh export emulation`.
.PHONY: export-tests bench-export
export-tests: all $(VENV)/.test
	$(VENV)/bin/python -m pytest tests/http/export_toolchains.py --relaxd $(BUILD)/relaxd $(ARGS)

bench-export: all $(VENV)/.ci
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/export.py --relaxd $(BUILD)/relaxd $(ARGS)
