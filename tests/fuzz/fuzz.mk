# `make fuzz` gives each parser FUZZ_SECONDS, and leaves any input that breaks one in build/fuzz.
# Once the fault is fixed, move that input to tests/fuzz/found/PARSER, which every run replays first.

FUZZERS = spec cact safetensors json tokenizer schema npy template
FUZZ_SECONDS = 600
FUZZ_FLAGS = -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(REQUIRED)
FUZZED = $(filter-out generator/main.c generator/support/base.c,$(SOURCES)) runtime/cli/npy.c
WRAPPED = exit malloc calloc realloc strdup free mmap madvise

build/fuzz/%.o: %.c $(filter %.h,$(EMBEDDED))
	@mkdir -p $(@D)
	clang $(FUZZ_FLAGS) -c $< -o $@

build/fuzz/all.a: $(FUZZED:%.c=build/fuzz/%.o) build/fuzz/tests/fuzz/generator.o
	$(AR) rcs $@ $^

build/fuzz/tokenizer: WRAPPED += classify_characters tabulate_nfc
$(addprefix build/fuzz/,json schema npy): WRAPPED =
$(addprefix build/fuzz/,$(FUZZERS)): build/fuzz/%: tests/fuzz/%.c build/fuzz/all.a
	clang $(FUZZ_FLAGS) $^ $(WRAPPED:%=-Wl,--wrap=%) $(LIBRARIES:-lyaml=-l:libyaml.a) -o $@

build/fuzz/corpus:
	PYTHONPATH=tests/support python3 tests/fuzz/seeds.py $@

fuzz-%: build/fuzz/% build/fuzz/corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -close_fd_mask=2 -verbosity=0 -print_final_stats=1 \
	  -artifact_prefix=$<- build/fuzz/corpus/$* $(wildcard tests/fuzz/found/$*)

fuzz:
	$(INSTALL_MISSING) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(FUZZERS:%=fuzz-%)
