# `make wheel` leaves the Python client in $(BUILD)/wheel/.
.PHONY: wheel
wheel: $(VENV)/.test
	$(VENV)/bin/pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
	    --wheel-dir $(BUILD)/wheel clients/python

python-lint: clients/python/relaxd/op.py

clients/python/relaxd/op.py: clients/python/generate_operators.py docs/operators.md
	$(PYTHON) $<
