# The sources in library/programs/ are linked only in an export.
CORE_OBJECTS := $(call objects_of,$(filter-out core/library/programs/%,$(call sources_in,core)))
CORE_LIBS = $(shell $(PKG_CONFIG) --libs libcjson zlib) -lunistring -lm
SONAME := librelax.so.1

include core/flags.mk core/kernels/build.mk

# What runs a plan. It links without the rest.
RUNTIME_OBJECTS := $(filter $(addprefix $(BUILD)/obj/core/,base/% tensor/% kernels/% runtime/% dim/evaluate.o), \
                            $(CORE_OBJECTS))

include core/export/build.mk

all: $(BUILD)/librelax.a $(BUILD)/librelax.so

$(BUILD)/obj/core/%.o: LOCAL_FLAGS += $(CORE_FLAGS)

$(BUILD)/librelax.a: $(CORE_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(CORE_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME) $^ $(CORE_LIBS) -o $@

$(BUILD)/librelax.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@
