SERVER_PACKAGES := libmicrohttpd libuv libcjson gnutls libseccomp
SERVER_LIBS = $(shell $(PKG_CONFIG) --libs $(SERVER_PACKAGES)) -ldl
SERVER_OBJECTS := $(call objects_of,$(call sources_in,server))

all: $(BUILD)/relaxd

$(BUILD)/obj/server/%.o: LOCAL_FLAGS += -Iserver

# Plugins find the whole public interface in the program, and nothing else of it.
$(BUILD)/relaxd: $(SERVER_OBJECTS) $(CORE_OBJECTS)
	$(LINK) -Wl,--export-dynamic-symbol='rx_*' $^ $(SERVER_LIBS) $(CORE_LIBS) -o $@

# Each file in server/documents/ becomes a list of bytes for documents.c to include.
DOCUMENTS := $(patsubst server/%,$(BUILD)/%.inc,$(wildcard server/documents/*))
AS_BYTES := od -An -v -tu1 | sed -E 's/[0-9]+/&,/g'

$(BUILD)/obj/server/front/documents.o: $(DOCUMENTS)
$(BUILD)/obj/server/front/documents.o: LOCAL_FLAGS += -I$(BUILD)

$(BUILD)/documents/%.inc: server/documents/%
	@mkdir -p $(@D)
	< $< $(AS_BYTES) > $@

# The module schema's definitions replace a placeholder, so that the served document is complete.
$(BUILD)/documents/openapi.json.inc: server/documents/openapi.json server/documents/module.schema.json
	@mkdir -p $(@D)
	sed -n '/^  "$$defs": {/,/^  }/{/^    /s|#/$$defs/|#/components/schemas/|g; /^    /p}' \
	    $(word 2,$^) | sed -e '/"the definitions of module.schema.json"/{r /dev/stdin' -e 'd}' $< | \
	    $(AS_BYTES) > $@

# Each tests/server/test_*.c is a cmocka program for a part that HTTP cannot reach.
SERVER_TESTS := $(patsubst tests/server/%.c,$(BUILD)/tests/server/%,$(wildcard tests/server/*.c))

$(BUILD)/obj/tests/server/%.o: LOCAL_FLAGS += -Iserver -Itests/unit

$(BUILD)/server.a: $(SERVER_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(SERVER_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/server.a $(BUILD)/librelax.a
	@mkdir -p $(@D)
	$(LINK) $^ $(SERVER_LIBS) $(CORE_LIBS) $(shell $(PKG_CONFIG) --libs cmocka) -o $@

unit-tests: $(SERVER_TESTS)
