CLI_OBJECTS := $(call objects_of,$(call sources_in,clients/cli))

all: $(BUILD)/relaxctl

$(BUILD)/obj/clients/cli/%.o: LOCAL_FLAGS += $(shell $(PKG_CONFIG) --cflags libcurl)

$(BUILD)/relaxctl: $(CLI_OBJECTS) $(BUILD)/librelax.a
	$(LINK) $^ $(shell $(PKG_CONFIG) --libs libcurl) $(CORE_LIBS) -o $@

.PHONY: bench-checks
bench-checks: all $(VENV)/.test
	@command -v wrk >/dev/null || { echo "wrk is missing: deploy/packages.sh bench"; exit 1; }
	PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/checks.py $(BUILD)/relaxd $(ARGS)
