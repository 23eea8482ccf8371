# Each top-level folder describes its own part of the build in build.mk.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
VENV := build/venv

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            -Wno-missing-field-initializers $(if $(WERROR),-Werror)
# SANITIZE=address,undefined instruments everything; give it a BUILD folder of its own.
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
DIALECT := -std=c11 -D_GNU_SOURCE -pthread -Iinclude
COMPILE = $(CC) $(DIALECT) $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -pthread $(SANITIZERS) $(CFLAGS) $(LDFLAGS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

include core/build.mk
include server/build.mk
include clients/build.mk
include clients/plugins/build.mk
include clients/python/build.mk
include tests/build.mk
include deploy/build.mk .ci/lint.mk

# `run` and `test` install what is missing first. No other target installs a system package.
.PHONY: run test http-tests
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

run:
	@deploy/packages.sh build
	@$(MAKE) $(PARALLEL) --silent PROGRESS=1 all
	@exec deploy/first-run.sh $(BUILD)/relaxd $(ARGS)

test:
	@deploy/packages.sh build test
	@$(MAKE) $(PARALLEL) --no-print-directory all $(UNIT_PROGRAMS) $(SERVER_TESTS) $(VENV)/.test
	@$(MAKE) --no-print-directory unit-tests http-tests

http-tests: all $(VENV)/.test
	$(VENV)/bin/python -m pytest tests/http --relaxd $(BUILD)/relaxd $(ARGS)

# A stamp for each file of pinned Python packages in tests/requirements/.
$(VENV)/.%: tests/requirements/%.txt tests/requirements/test.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(BUILD)/.libraries:
	@$(PKG_CONFIG) --print-errors --exists $(SERVER_PACKAGES) zlib libcurl || \
	    { echo "A library is missing. 'make run' or 'deploy/packages.sh build' installs it."; exit 1; }
	@mkdir -p $(@D) && touch $@

# With PROGRESS, a terminal gets one line that counts the files.
count_file = $(eval COMPILED += $@)printf 'building relaxd: file %d\r' $(words $(COMPILED)) >&2

$(BUILD)/obj/%.o: %.c | $(BUILD)/.libraries
	@mkdir -p $(@D)
	@$(if $(and $(PROGRESS),$(MAKE_TERMERR)),$(count_file))
	$(if $(TIDY),$(TIDY) $< -- $(DIALECT) $(CPPFLAGS) $(LOCAL_FLAGS))
	$(COMPILE) $(LOCAL_FLAGS) -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
