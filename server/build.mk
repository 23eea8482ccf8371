SERVER_PACKAGES := libmicrohttpd libuv libcjson gnutls libseccomp
SERVER_LIBS = $(shell $(PKG_CONFIG) --libs $(SERVER_PACKAGES))
SERVER_OBJECTS := $(call objects_of,$(call sources_in,server))

all: $(if $(shell grep -rl '^rx_reply .rx_service_handle' core),$(BUILD)/relaxd,$(SERVER_OBJECTS))

$(BUILD)/obj/server/%.o: LOCAL_FLAGS += -Iserver

$(BUILD)/relaxd: $(SERVER_OBJECTS) $(BUILD)/librelax.a
	$(LINK) $^ $(SERVER_LIBS) $(CORE_LIBS) -o $@
