# `make` builds build/needlegen and installs nothing. `make demo`, `make test` and `make bench`
# first install the Debian packages that they lack.

CFLAGS ?= -O2 -g -Wall -Wextra
BUILD ?= build
# Packed weights must not depend on whether this compiler fuses multiply-adds.
REQUIRED = -std=c11 -D_GNU_SOURCE -ffp-contract=off
LIBRARIES = -lyaml -lutf8proc -lcrypto -lm

SHARED = $(addprefix runtime/,buffer.c json.c merge.c tokenizer.c utf8.c words.c)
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
