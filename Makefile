# `make` builds build/needlegen and installs nothing. `make demo`, `make test` and `make bench`
# first install the Debian packages that they lack.

CFLAGS ?= -O2 -g -Wall -Wextra
BUILD ?= build
# Packed weights must not depend on whether this compiler fuses multiply-adds.
REQUIRED = -std=c11 -D_GNU_SOURCE -ffp-contract=off
LIBRARIES = -lyaml -lutf8proc -lcrypto -lm

SHARED = $(addprefix runtime/,arena.c automaton.c buffer.c chat_form.c cpu.c forms.c json.c json_hash.c \
  json_write.c merge.c nfc.c overlap.c pattern.c range.c schema.c system.c tokenizer.c tools.c utf8.c words.c)
SOURCES = $(sort $(wildcard generator/*.c)) $(SHARED)
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o
EMBEDDED = $(sort $(wildcard generator/* runtime/* templates/*.in templates/*/*.in))

$(BUILD)/needlegen: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(REQUIRED) -MMD -MP -c $< -o $@

$(BUILD)/embedded.o: $(EMBEDDED)
	@mkdir -p $(@D)
	@sh generator/embed.sh $(EMBEDDED) > $(BUILD)/embedded.c
	$(CC) $(CFLAGS) $(REQUIRED) -I. -c $(BUILD)/embedded.c -o $@

-include $(OBJECTS:.o=.d)

PACKAGES = gcc libc6-dev clang binutils libyaml-dev libutf8proc-dev libssl-dev curl ca-certificates
TEST_PACKAGES = $(PACKAGES) cmake ccache python3 libclang-rt-dev
INSTALL_MISSING = @sh .ci/install
JOBS = $(shell nproc)

demo:
	$(INSTALL_MISSING) $(PACKAGES)
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	$(BUILD)/needlegen inspect models/smollm2.yaml
	$(BUILD)/needlegen models/smollm2.yaml
	out/smollm2/smollm2 --prompt "What is the capital of France? Answer in one sentence."

# `make test SANITIZE=1` instruments needlegen and every program that it makes.
ifdef SANITIZE
BUILD = build/sanitize
CC = clang
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
CFLAGS += $(SANITIZERS)
endif

test-programs:
	$(INSTALL_MISSING) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	cmake -S tests -B $(BUILD)/tests --log-level=WARNING -DCMAKE_C_COMPILER=clang -DSANITIZE='$(SANITIZERS)'
	@$(MAKE) --no-print-directory -s -j$(JOBS) -C $(BUILD)/tests >/dev/null

test: test-programs
	ctest --test-dir $(BUILD)/tests -j$(JOBS) --output-on-failure $(CTEST_FLAGS)

# A Python environment in build/NAME, from tests/NAME/requirements.txt.
build/%/installed: tests/%/requirements.txt
	$(INSTALL_MISSING) python3 python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	@touch $@

ORACLE = NEEDLE_TELEMETRY=0 PYTHONPATH=tests build/oracles/bin/python

fixtures: build/oracles/installed
	for oracle in tokens attention llama; do $(ORACLE) tests/oracles/$$oracle.py || exit; done

bench: test-programs build/oracles/installed
	$(INSTALL_MISSING) g++ time
	$(ORACLE) tests/bench/run.py $(BENCH_FLAGS)

lint: build/lint/installed
	$(INSTALL_MISSING) $(TEST_PACKAGES) clang-format clang-tidy
	@$(MAKE) --no-print-directory -s -j$(JOBS) CFLAGS='$(CFLAGS) -Werror'
	sh tests/lint/run.sh

clean:
	$(RM) -r build

.PHONY: demo test-programs test fixtures bench lint clean
.DELETE_ON_ERROR:
