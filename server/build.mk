SERVER_PACKAGES := libmicrohttpd libuv libcjson gnutls libseccomp
SERVER_LIBS = $(shell $(PKG_CONFIG) --libs $(SERVER_PACKAGES)) -ldl
SERVER_OBJECTS := $(call objects_of,$(call sources_in,server))

all: $(BUILD)/relaxd

$(BUILD)/obj/server/%.o: LOCAL_FLAGS += -Iserver

# Plugins find the whole public interface in the program, and nothing else of it.
$(BUILD)/relaxd: $(SERVER_OBJECTS) $(CORE_OBJECTS)
	$(LINK) -Wl,--export-dynamic-symbol='rx_*' $^ $(SERVER_LIBS) $(CORE_LIBS) -o $@

# Each file in server/documents/ becomes a list of bytes for the front to include.
DOCUMENTS := $(patsubst server/%,$(BUILD)/%.inc,$(wildcard server/documents/*))
AS_BYTES := od -An -v -tu1 | sed -E 's/[0-9]+/&,/g'
EMBEDDING_OBJECTS := $(call objects_of,server/front/documents.c server/front/home.c)

$(EMBEDDING_OBJECTS): $(DOCUMENTS) $(BUILD)/page_files.inc
$(EMBEDDING_OBJECTS): LOCAL_FLAGS += -I$(BUILD)

# The files of the page become the rows of a table. The folder's own date tells of a removed one.
$(BUILD)/page_files.inc: clients/web $(wildcard clients/web/*)
	@mkdir -p $(@D)
	for file in clients/web/*; do \
	    echo "{\"$${file##*/}\", $$(wc -c < $$file), (const unsigned char[]){"; \
	    < $$file $(AS_BYTES); \
	    echo '}},'; \
	done > $@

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
