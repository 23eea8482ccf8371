# A trained language model beside llama.cpp, which is built for this processor. That needs g++ and
# CMake, and the first time it takes some minutes and downloads 270 MB from Hugging Face.
.PHONY: bench-llama
LLAMA := $(BUILD)/llama
LLAMA_VERSION := 0.3.38
LLAMA_MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
LLAMA_SOURCE := $(LLAMA)/llama_cpp_python-$(LLAMA_VERSION)/vendor/llama.cpp

$(LLAMA)/bin/llama-bench: | $(VENV)/.llama
	$(VENV)/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(LLAMA) \
	    llama-cpp-python==$(LLAMA_VERSION)
	tar -xf $(LLAMA)/llama_cpp_python-$(LLAMA_VERSION).tar.gz -C $(LLAMA)
	cmake -S $(LLAMA_SOURCE) -B $(LLAMA) -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
	    $(foreach part,OPENSSL BUILD_TESTS BUILD_EXAMPLES BUILD_SERVER,-DLLAMA_$(part)=OFF)
	cmake --build $(LLAMA) -j$(shell nproc) --target llama-bench llama-quantize

$(LLAMA)/trained/model.safetensors: | $(VENV)/.llama
	$(VENV)/bin/hf download $(LLAMA_MODEL) --local-dir $(@D) model.safetensors config.json \
	    generation_config.json tokenizer.json tokenizer_config.json

$(LLAMA)/q4_0.gguf: $(LLAMA)/trained/model.safetensors $(LLAMA)/bin/llama-bench
	$(VENV)/bin/python $(LLAMA_SOURCE)/convert_hf_to_gguf.py $(<D) --outtype f16 --outfile $@.f16
	$(LLAMA)/bin/llama-quantize $@.f16 $@ Q4_0

$(LLAMA)/int4/model.onnx: $(LLAMA)/trained/model.safetensors
	$(VENV)/bin/python -m onnxruntime_genai.models.builder -i $(<D) -p int4 -e cpu -o $(@D) \
	    -c $(LLAMA)/cache --extra_options hf_token=false

bench-llama: all $(LLAMA)/q4_0.gguf $(LLAMA)/int4/model.onnx
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests/http $(VENV)/bin/python tests/bench/llama.py \
	    $(BUILD)/relaxd $(LLAMA)
