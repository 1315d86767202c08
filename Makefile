# `make` builds build/needlegen and installs nothing. `make packages` installs the Debian packages
# that are missing; chat, demo, teach, deb and the goals of tests/tests.mk do that first.

CFLAGS ?= -O2 -g -Wall -Wextra
BUILD ?= build
# Packed weights must not depend on whether this compiler fuses multiply-adds.
REQUIRED = -std=c11 -D_GNU_SOURCE -ffp-contract=off -DNG_ASSERTS -DNG_CALL_SYNTAXES
LIBRARIES = -lyaml -lutf8proc -lcrypto -ledit -lzip -ldl -lm -pthread
SYSTEM := $(shell uname -s | tr A-Z a-z)

ifeq ($(SYSTEM),darwin)
# Apple's compiler does not search Homebrew's folders.
HOMEBREW_PREFIX ?= $(shell brew --prefix 2>/dev/null)
KEGS := $(wildcard $(addprefix $(HOMEBREW_PREFIX)/opt/,libyaml utf8proc openssl@3 libedit libzip))
REQUIRED += $(KEGS:%=-I%/include)
LIBRARIES := $(KEGS:%=-L%/lib) $(LIBRARIES)
ROOT_OWNS = --uid 0 --gid 0
JOBS = $(shell sysctl -n hw.ncpu)
else
ROOT_OWNS = --owner=0 --group=0
JOBS = $(shell nproc)
endif

ifdef SANITIZE
BUILD = build/sanitize
CC = clang
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
CFLAGS += $(SANITIZERS)
endif

# needlegen checks tools, tokenizers and chat templates with the code that the programs use.
SHARED = $(addprefix runtime/support/,buffer.c cpu.c names.c pool.c system.c utf8.c) \
  $(wildcard $(patsubst %,runtime/%/*.c,json tokenizer grammar prompt))
GENERATOR = $(wildcard generator/*.* generator/*/*.* generator/*/*/*.*)
SOURCES = $(sort $(filter %.c,$(GENERATOR))) $(SHARED)
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o
EMBEDDED = $(sort $(GENERATOR) $(wildcard runtime/*/* templates/*/*.in))

$(BUILD)/needlegen: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(REQUIRED) -MMD -MP -c $< -o $@

$(BUILD)/embedded.o: $(EMBEDDED)
	@mkdir -p $(@D)
	@sh generator/emit/embed.sh $(EMBEDDED) > $(BUILD)/embedded.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(REQUIRED) -I. -c $(BUILD)/embedded.c -o $@

-include $(OBJECTS:.o=.d)

PACKAGES = gcc libc6-dev clang binutils libyaml-dev libutf8proc-dev libssl-dev libedit-dev libzip-dev \
  curl ca-certificates
INSTALL_MISSING = @sh .ci/install

packages:
	$(INSTALL_MISSING) $(PACKAGES)

SPEC = models/smollm2.yaml
chat: export CHAT_SPEC = $(value SPEC)
chat: packages
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	@exec $(BUILD)/needlegen run "$$CHAT_SPEC"

demo: packages
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	$(BUILD)/needlegen inspect models/tiny-home.yaml
	$(BUILD)/needlegen models/tiny-home.yaml
	@echo "The generated C is in out/tiny-home/src; layer_00.c is a good place to start."
	out/tiny-home/tiny-home --prompt "Turn on the kitchen light"
	out/tiny-home/tiny-home --prompt "Set a timer for 12 minutes and make it 21 degrees"
	out/tiny-home/tiny-home --prompt "What is the capital of Peru?"

TAUGHT = out/teach/teach
teach: packages
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	$(BUILD)/needlegen train models/teach.yaml --requests models/teach/requests.jsonl
	$(BUILD)/needlegen out/teach-trained/spec.yaml
	$(TAUGHT) --prompt "Give the dumplings 27 minutes on the timer"
	$(TAUGHT) --prompt "Heat the oven to 175 and add raspberries to the shopping list"
	$(TAUGHT) --prompt "Who painted the Sistine Chapel?"

# Paths reach the recipes through the environment, so the shell reads nothing into them.
PREFIX = /usr/local
install uninstall: export PLACE = $(value DESTDIR)$(value PREFIX)
SHARE = "$$PLACE/share/needlegen"
FOR_BASH = "$$PLACE/share/bash-completion/completions"
FOR_ZSH = "$$PLACE/share/zsh/site-functions"
FOR_FISH = "$$PLACE/share/fish/vendor_completions.d"

install: $(BUILD)/needlegen
	mkdir -p "$$PLACE/bin" "$$PLACE/share/man/man1" $(addprefix $(SHARE)/,$(INNER_FOLDERS))
	mkdir -p $(FOR_BASH) $(FOR_ZSH) $(FOR_FISH)
	install -m 755 $< "$$PLACE/bin"
	install -m 644 docs/needlegen.1 "$$PLACE/share/man/man1"
	install -m 644 docs/completions/needlegen.bash $(FOR_BASH)/needlegen
	install -m 644 docs/completions/needlegen.zsh $(FOR_ZSH)/_needlegen
	install -m 644 docs/completions/needlegen.fish $(FOR_FISH)
	for file in $(INSTALLED); do install -m 644 $$file $(SHARE)/$$file || exit; done

uninstall:
	$(RM) "$$PLACE/bin/needlegen" "$$PLACE/share/man/man1/needlegen.1" $(INSTALLED:%=$(SHARE)/%)
	$(RM) $(FOR_BASH)/needlegen $(FOR_ZSH)/_needlegen $(FOR_FISH)/needlegen.fish
	-rmdir $(addprefix $(SHARE)/,$(INNER_FOLDERS) models docs) $(SHARE)

INNER_FOLDERS = models/tiny-home models/teach docs/examples
INSTALLED = README.md CHANGELOG.md LICENSE models/tiny-home.cact models/tiny-home/tools.json \
  $(addprefix models/teach/,README.md tools.json requests.jsonl) \
  $(wildcard models/*.yaml docs/*.md docs/*.svg docs/*.json docs/examples/*.c docs/examples/*.py)
VERSION = $(shell sed -n 's/.*VERSION "\(.*\)"/\1/p' runtime/support/version.h)
DIST = needlegen-$(VERSION)-$(SYSTEM)-$(shell uname -m)

dist: $(BUILD)/needlegen
	$(RM) -r $(BUILD)/$(DIST)
	@$(MAKE) --no-print-directory -s install DESTDIR= PREFIX=$(BUILD)/$(DIST)
	tar -C $(BUILD) $(ROOT_OWNS) -czf $(BUILD)/$(DIST).tar.gz $(DIST)

deb:
	$(INSTALL_MISSING) $(PACKAGES) dpkg-dev
	@$(MAKE) --no-print-directory -s -j$(JOBS)
	$(RM) -r $(BUILD)/deb
	@umask 022 && $(MAKE) --no-print-directory -s install DESTDIR=$(BUILD)/deb/root PREFIX=/usr
	sh .ci/deb $(BUILD)/deb $(VERSION)

clean:
	$(RM) -r build

include tests/tests.mk tests/fuzz/fuzz.mk

.PHONY: packages chat demo teach install uninstall dist deb clean fuzz
.DELETE_ON_ERROR:
