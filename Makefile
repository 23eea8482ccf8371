# Each top-level folder describes its own part of the build in build.mk.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            -Wno-missing-field-initializers $(if $(WERROR),-Werror)
# SANITIZE=address,undefined instruments everything; give it a BUILD folder of its own.
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) -std=c11 -D_GNU_SOURCE -pthread -Iinclude $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) \
          $(CFLAGS) -MMD -MP
LINK = $(CC) -pthread $(SANITIZERS) $(CFLAGS) $(LDFLAGS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

include core/build.mk
-include server/build.mk clients/build.mk
include tests/build.mk
-include deploy/build.mk

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(LOCAL_FLAGS) -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
