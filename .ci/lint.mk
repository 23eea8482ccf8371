# `make lint` runs all of these. `make tidy FILES="core/base/arena.c ..."` checks only some files.
.PHONY: lint format format-check tidy python-lint

project_files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
C_FILES = $(call project_files,'*.c' '*.h')
TYPED_PYTHON = $(call project_files,'*.py' ':!tests')

lint: format-check tidy python-lint

format:
	clang-format -i $(C_FILES)

format-check:
	@clang-format --dry-run --Werror $(C_FILES)

# clang-tidy rides on the rule for objects, so each file gets its own flags and is checked again
# only when it or a header changes. The "objects" are just preprocessed, to learn those headers.
# A low budget of paths for each function keeps the analyzer to minutes.
TIDY_COMMAND := clang-tidy --quiet $(addprefix --extra-arg=,-Wno-unknown-warning-option \
                -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=8000)
tidy_objects = $(patsubst %.c,$(BUILD)/tidy/obj/%.o,$(filter %.c,$(1)))
FILES ?= $(patsubst $(BUILD)/obj/%.o,%.c,$(CORE_OBJECTS) $(SERVER_OBJECTS)) \
         $(call project_files,'clients/*.c' 'tests/*.c')

tidy:
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync BUILD=$(BUILD)/tidy \
	    CFLAGS='-E -MT $$@ -MF $$(@:.o=.d)' TIDY='$(TIDY_COMMAND)' \
	    $(call tidy_objects,$(wildcard $(FILES)))

python-lint: $(VENV)/.ci
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check --quiet
	$(if $(TYPED_PYTHON),$(VENV)/bin/mypy $(TYPED_PYTHON))
