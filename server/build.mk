SERVER_PACKAGES := libmicrohttpd libuv libcjson gnutls libseccomp
SERVER_LIBS = $(shell $(PKG_CONFIG) --libs $(SERVER_PACKAGES))
SERVER_OBJECTS := $(call objects_of,$(call sources_in,server))

all: $(if $(shell grep -rl '^rx_reply .rx_service_handle' core),$(BUILD)/relaxd,$(SERVER_OBJECTS))

$(BUILD)/obj/server/%.o: LOCAL_FLAGS += -Iserver

$(BUILD)/relaxd: $(SERVER_OBJECTS) $(BUILD)/librelax.a
	$(LINK) $^ $(SERVER_LIBS) $(CORE_LIBS) -o $@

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
