# The benchmarks. tests/bench/run.py names them, and the variables that narrow them.

bench: test-programs references build/bench/openvino/installed
	$(INSTALL_MISSING) $(CROSS_PACKAGES) g++ time valgrind llvm-19 g++-aarch64-linux-gnu chromium
	$(ORACLE) tests/bench/run.py $(BENCH_FLAGS)

# It sees the oracles' packages behind its own, so that PyTorch is installed once.
build/bench/openvino/installed: tests/requirements/openvino.txt | build/oracles/installed
	python3 -m venv --without-pip $(@D)
	echo "$$PWD"/build/oracles/lib/*/site-packages > $$(echo $(@D)/lib/*/site-packages)/oracles.pth
	$(@D)/bin/python -m pip install -q -r $<
	@touch $@

.PHONY: bench
