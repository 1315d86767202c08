# `make fuzz` gives each parser FUZZ_SECONDS, and leaves any input that breaks one in build/fuzz.
# Once the fault is fixed, move that input to tests/fuzz/found/PARSER, which the suite replays.

RUNTIME_FUZZERS = json schema calls npy
GENERATOR_FUZZERS = spec cact safetensors gguf tokenizer template
FUZZERS = $(RUNTIME_FUZZERS) $(GENERATOR_FUZZERS)
FUZZ_SECONDS = 600
HARNESS = $(BUILD)/tests/fuzz/generator.o
-include $(HARNESS:.o=.d)

$(GENERATOR_FUZZERS:%=$(BUILD)/fuzzers/%): $(HARNESS)
$(GENERATOR_FUZZERS:%=$(BUILD)/fuzzers/%): WRAPPED += exit malloc calloc realloc strdup free mmap madvise
$(BUILD)/fuzzers/template: WRAPPED += set_number
$(BUILD)/fuzzers/tokenizer $(BUILD)/fuzzers/gguf: WRAPPED += classify_characters tabulate_nfc

$(BUILD)/fuzzers/%: tests/fuzz/%.c $(BUILD)/product.a
	@mkdir -p $(@D)
	clang $(CFLAGS) $(REQUIRED) -fsanitize=fuzzer $< $(filter $(HARNESS),$^) $(BUILD)/product.a \
	  $(WRAPPED:%=-Wl,--wrap=%) $(LIBRARIES:-lyaml=-l:libyaml.a) -o $@

fuzzers: $(FUZZERS:%=$(BUILD)/fuzzers/%)

build/fuzz/corpus:
	PYTHONPATH=tests/support python3 tests/fuzz/seeds.py $@

$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzzers/% build/fuzz/corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -close_fd_mask=2 -verbosity=0 -print_final_stats=1 \
	  -artifact_prefix=build/fuzz/$*- build/fuzz/corpus/$* $(wildcard tests/fuzz/found/$*)

# The reader of saved states needs generated models, so a script builds its fuzzer.
fuzz-state: $(BUILD)/needlegen
	mkdir -p build/fuzz
	cd build/fuzz && TEST_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(CURDIR)/tests/support \
	  python3 $(CURDIR)/tests/fuzz/states.py $(FUZZ_SECONDS)

# Replaying needs no coverage, so only this build has it. `make fuzz FUZZERS=json` chooses.
fuzz:
	$(INSTALL_MISSING) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory -s -j$(JOBS) SANITIZE=1 BUILD=build/fuzz COVERAGE=-fsanitize=fuzzer-no-link \
	  $(FUZZERS:%=fuzz-%)
	@$(if $(filter file,$(origin FUZZERS)),$(MAKE) --no-print-directory -s fuzz-state)

.PHONY: fuzzers fuzz-state $(FUZZERS:%=fuzz-%)
