CLI_OBJECTS := $(call objects_of,$(call sources_in,clients/cli))

all: $(BUILD)/relaxctl

$(BUILD)/obj/clients/cli/%.o: LOCAL_FLAGS += $(shell $(PKG_CONFIG) --cflags libcurl) -I$(BUILD)
$(BUILD)/obj/clients/cli/report_ci.o: $(BUILD)/code_meanings.inc

# The manual says once what each diagnostic code means, in tables that start `| Code | Meaning |`.
$(BUILD)/code_meanings.inc: docs/diagnostics.md docs/relaxctl.md
	@mkdir -p $(@D)
	sed -n '/^| Code | Meaning |/,/^$$/{s/["\]/\\&/g; s/^| `\([a-z-]*\)` | \([^|]*\) |.*/{"\1", "\2"},/p}' $^ > $@

$(BUILD)/relaxctl: $(CLI_OBJECTS) $(BUILD)/librelax.a
	$(LINK) $^ $(shell $(PKG_CONFIG) --libs libcurl) $(CORE_LIBS) -o $@

.PHONY: bench-checks
bench-checks: all $(VENV)/.test
	@command -v wrk >/dev/null || { echo "wrk is missing: deploy/packages.sh bench"; exit 1; }
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/checks.py $(BUILD)/relaxd $(ARGS)
