# Installation, the Debian package, and the checks of deployments, which `make test` leaves out.
.PHONY: install uninstall deb soak rolling-restart package-check api-check limit-check

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system

INSTALLED_PROGRAMS := relaxd relaxctl
MANUALS := $(notdir $(wildcard deploy/man/*.1))
VERSION = $(lastword $(shell $(BUILD)/relaxd --version))
FILL_IN = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|'

# The options in a manual are those of --help, less the defaults that depend on the machine.
$(BUILD)/%.1.options: $(BUILD)/%
	$< --help | sed -E -n -e '/^  --(workers|threads|store) /s/ \([^(]*\)$$//' \
	    -e 's/^  (--[a-z-]+( [A-Z]+)?)  +(.*)/.TP\n.B \1\n\3/p' | sed 's/-/\\-/g' > $@

install: all $(MANUALS:%=$(BUILD)/%.options)
	install -D -t $(DESTDIR)$(PREFIX)/bin $(addprefix $(BUILD)/,$(INSTALLED_PROGRAMS))
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/relax include/relax/*.h
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(BUILD)/librelax.a $(BUILD)/$(SONAME)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR)/relaxd/plugins $(PLUGINS)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/librelax.so
	$(FILL_IN) deploy/relax.pc.in | install -D -m 644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/relax.pc
	$(FILL_IN) deploy/systemd/relaxd.service.in | \
	    install -D -m 644 /dev/stdin $(DESTDIR)$(UNITDIR)/relaxd.service
	for page in $(MANUALS); do \
	    $(FILL_IN) -e "/^@OPTIONS@\$$/{r $(BUILD)/$$page.options" -e 'd}' deploy/man/$$page | \
	        install -D -m 644 /dev/stdin $(DESTDIR)$(PREFIX)/share/man/man1/$$page || exit 1; \
	done
	$(if $(DESTDIR),,-test "$$(id -u)" != 0 || ldconfig)

uninstall:
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/bin/,$(INSTALLED_PROGRAMS)) \
	    $(addprefix $(DESTDIR)$(PREFIX)/,$(wildcard include/relax/*.h)) \
	    $(addprefix $(DESTDIR)$(LIBDIR)/,librelax.a librelax.so $(SONAME) pkgconfig/relax.pc) \
	    $(addprefix $(DESTDIR)$(PREFIX)/share/man/man1/,$(MANUALS)) \
	    $(addprefix $(DESTDIR)$(LIBDIR)/relaxd/plugins/,example.so python.so) \
	    $(DESTDIR)$(UNITDIR)/relaxd.service

deb: all
	rm -rf $(BUILD)/package $(BUILD)/relaxd_*.deb
	umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(BUILD)/package/debian/relaxd \
	    PREFIX=/usr LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) \
	    UNITDIR=/lib/systemd/system
	deploy/debian/assemble.sh $(BUILD)/package $(VERSION)

DEPLOY_CHECK = PYTHONPATH=tests/http $(VENV)/bin/python tests/deploy
REQUESTS ?= 1000000

soak: all $(VENV)/.test
	$(DEPLOY_CHECK)/soak.py $(BUILD)/relaxd $(REQUESTS)

rolling-restart: all $(VENV)/.test
	$(DEPLOY_CHECK)/rolling_restart.py $(BUILD)/relaxd
	$(DEPLOY_CHECK)/sticky_states.py $(BUILD)/relaxd

package-check: deb wheel
	PATH=$$PATH:/usr/sbin:/sbin tests/deploy/wheel_check.sh $(VENV)/bin/python $(BUILD)/wheel/*.whl
	tests/deploy/package_check.sh $(BUILD)/relaxd_*.deb

api-check: all $(VENV)/.api
	$(DEPLOY_CHECK)/api_check.py $(BUILD)/relaxd

limit-check: all $(VENV)/.test
	$(VENV)/bin/python -m pytest -p conftest tests/deploy/large_limits.py --relaxd $(BUILD)/relaxd $(ARGS)
