# Comparisons with other systems. They download those, and models, so `make test` leaves them out.
.PHONY: peers peers-tvm peers-onnx peers-classical
peers: peers-tvm peers-onnx peers-classical

peers-tvm: all $(VENV)/.tvm
	$(VENV)/bin/python -m pytest -p conftest tests/peers/tvm_calls.py tests/peers/tvm_scripts.py \
	    --relaxd $(BUILD)/relaxd $(ARGS)

peers-onnx: all $(VENV)/.peers
	$(VENV)/bin/python -m pytest -p conftest -rP tests/peers/onnx_operators.py \
	    tests/peers/onnx_attention.py tests/peers/onnx_schemas.py tests/peers/onnx_models.py \
	    tests/peers/manual_models.py --relaxd $(BUILD)/relaxd $(ARGS)

peers-classical: all $(VENV)/.classical
	$(VENV)/bin/python -m pytest -p conftest tests/peers/classical_models.py \
	    --relaxd $(BUILD)/relaxd $(ARGS)

# The Open Inference Protocol, as the clients of Triton and KServe speak it.
.PHONY: client-checks
CLIENTS_VENV := build/venv-clients

$(CLIENTS_VENV)/.installed: tests/requirements/clients.txt
	$(PYTHON) -m venv $(CLIENTS_VENV)
	$(CLIENTS_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

client-checks: all $(CLIENTS_VENV)/.installed
	$(CLIENTS_VENV)/bin/python -m pytest -p conftest tests/peers/protocol_clients.py \
	    --relaxd $(BUILD)/relaxd $(ARGS)
