# Comparisons with ONNX Runtime. They download models, so `make test` leaves them out.
.PHONY: peers
peers: all $(VENV)/.peers
	$(VENV)/bin/python -m pytest -p conftest -rP tests/peers/onnx_operators.py tests/peers/onnx_models.py \
	    --relaxd $(BUILD)/relaxd $(ARGS)
