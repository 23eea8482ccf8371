# `make wheel` leaves a wheel in $(BUILD)/wheel/: the Python client, relaxd and relaxctl, and the
# libraries that these need beyond the C library.
.PHONY: wheel
WHEEL_WORK = $(BUILD)/wheel-work

wheel: $(BUILD)/relaxd $(BUILD)/relaxctl $(VENV)/.wheel
	rm -rf $(WHEEL_WORK) $(BUILD)/wheel
	install -s -D -t $(WHEEL_WORK) $(BUILD)/relaxd $(BUILD)/relaxctl
	WHEEL_PROGRAMS=$(abspath $(WHEEL_WORK)) $(VENV)/bin/pip wheel --quiet --disable-pip-version-check \
	    --no-deps --no-build-isolation --no-cache-dir --wheel-dir $(WHEEL_WORK) clients/python
	PATH=$(abspath $(VENV))/bin:$$PATH auditwheel repair --wheel-dir $(BUILD)/wheel $(WHEEL_WORK)/*.whl

python-lint: clients/python/relaxd/op.py

clients/python/relaxd/op.py: clients/python/generate_operators.py clients/python/operators.txt
	$(PYTHON) $<
