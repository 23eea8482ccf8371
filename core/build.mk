CORE_OBJECTS := $(call objects_of,$(call sources_in,core))
CORE_LIBS = $(shell $(PKG_CONFIG) --libs libcjson zlib) -lunistring -lm
# Contraction stays off so that a result does not depend on what the compiler chose to fuse.
CORE_FLAGS := -Icore -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno
# Every step of a run clears a few descriptors of tensors. GCC would do that with x86's string
# instructions, whose slow start costs small models several percent.
STRING_FLAG := -mstringop-strategy=libcall
ifndef TIDY
CORE_FLAGS += $(shell $(CC) $(STRING_FLAG) -E -x c /dev/null >/dev/null 2>&1 && echo $(STRING_FLAG))
endif
SONAME := librelax.so.1

include core/kernels/build.mk

# What runs a plan. It links without the rest.
RUNTIME_OBJECTS := $(filter $(addprefix $(BUILD)/obj/core/,base/% tensor/% kernels/% runtime/% dim/evaluate.o), \
                            $(CORE_OBJECTS))

all: $(BUILD)/librelax.a $(BUILD)/librelax.so

$(BUILD)/obj/core/%.o: LOCAL_FLAGS += $(CORE_FLAGS)

$(BUILD)/librelax.a: $(CORE_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(CORE_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME) $^ $(CORE_LIBS) -o $@

$(BUILD)/librelax.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@
