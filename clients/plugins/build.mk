# A plugin links to no librelax: it finds the public interface in the program that loads it.
# The one for Python is built where CPython's headers are installed.
HAS_PYTHON := $(shell $(PKG_CONFIG) --exists python3-embed && echo yes)
PLUGINS := $(BUILD)/plugins/example.so $(if $(HAS_PYTHON),$(BUILD)/plugins/python.so)

all: $(PLUGINS)

$(BUILD)/obj/clients/plugins/%.o: LOCAL_FLAGS += -fPIC
$(BUILD)/obj/clients/plugins/python.o: LOCAL_FLAGS += \
    $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3-embed))
$(BUILD)/plugins/python.so: PLUGIN_LIBS = $(shell $(PKG_CONFIG) --libs python3-embed) -ldl

$(BUILD)/plugins/%.so: $(BUILD)/obj/clients/plugins/%.o
	@mkdir -p $(@D)
	$(LINK) -shared $^ $(PLUGIN_LIBS) -o $@
