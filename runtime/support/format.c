/* snprintf for a microcontroller. The C library's own may lack %zu and %llu, as newlib-nano's
 * does, and links in a heap. This version has %s, %c, %d, %u and %x, with a width, the 0 flag, a
 * string's precision and the lengths l, ll and z. It has no floating point, which the runtime
 * never formats with snprintf. */
#include "libc.h"

struct output {
  char *text;
  size_t capacity, size; /* `size` also counts the bytes that did not fit */
};

struct conversion {
  char padding, letter;
  size_t width, precision;
  int longs; /* 1 for l, 2 for ll */
};

_Static_assert(sizeof(size_t) == sizeof(long), "%zu is read as %lu");

static void put(struct output *out, char byte) {
  if (out->size + 1 < out->capacity)
    out->text[out->size] = byte;
  out->size++;
}

static void pad(struct output *out, const struct conversion *conversion, size_t size) {
  for (; size < conversion->width; size++)
    put(out, conversion->padding);
}

static void put_text(struct output *out, const struct conversion *conversion, const char *text) {
  size_t size = 0;
  while (size < conversion->precision && text[size])
    size++;
  pad(out, conversion, size);
  for (size_t i = 0; i < size; i++)
    put(out, text[i]);
}

static void put_number(struct output *out, const struct conversion *conversion, uint64_t value) {
  bool negative = conversion->letter == 'd' && value > INT64_MAX;
  unsigned base = conversion->letter == 'x' ? 16 : 10;
  char digits[20];
  size_t count = 0;
  for (value = negative ? -value : value; value || !count; value /= base)
    digits[count++] = "0123456789abcdef"[value % base];
  if (negative && conversion->padding == '0')
    put(out, '-');
  pad(out, conversion, count + negative);
  if (negative && conversion->padding != '0')
    put(out, '-');
  while (count)
    put(out, digits[--count]);
}

/* Reads the next integer argument. A negative one is returned in two's complement. */
static uint64_t take_integer(const struct conversion *conversion, va_list *arguments) {
  bool has_sign = conversion->letter == 'd';
  if (conversion->longs == 2)
    return va_arg(*arguments, unsigned long long);
  if (conversion->longs == 1)
    return has_sign ? (uint64_t)va_arg(*arguments, long) : va_arg(*arguments, unsigned long);
  return has_sign ? (uint64_t)va_arg(*arguments, int) : va_arg(*arguments, unsigned);
}

static size_t read_count(const char **at, va_list *arguments) {
  if (**at == '*') {
    ++*at;
    return (size_t)va_arg(*arguments, int);
  }
  size_t count = 0;
  for (; **at >= '0' && **at <= '9'; ++*at)
    count = count * 10 + (size_t)(**at - '0');
  return count;
}

/* Moves `at` from after the % to the conversion's letter. */
static struct conversion read_conversion(const char **at, va_list *arguments) {
  struct conversion conversion = {.padding = **at == '0' ? '0' : ' ', .precision = SIZE_MAX};
  conversion.width = read_count(at, arguments);
  if (**at == '.') {
    ++*at;
    conversion.precision = read_count(at, arguments);
  }
  for (; **at == 'l' || **at == 'z'; ++*at)
    conversion.longs++;
  conversion.letter = **at;
  return conversion;
}

static void convert(struct output *out, const char **at, va_list *arguments) {
  struct conversion conversion = read_conversion(at, arguments);
  if (conversion.letter == '%')
    put(out, '%');
  else if (conversion.letter == 'c')
    put(out, (char)va_arg(*arguments, int));
  else if (conversion.letter == 's')
    put_text(out, &conversion, va_arg(*arguments, const char *));
  else
    put_number(out, &conversion, take_integer(&conversion, arguments));
}

int vsnprintf(char *out, size_t size, const char *format, va_list arguments) {
  struct output output = {out, size, 0};
  va_list rest;
  va_copy(rest, arguments);
  for (const char *at = format; *at; at++) {
    if (*at == '%') {
      at++;
      convert(&output, &at, &rest);
    } else {
      put(&output, *at);
    }
  }
  va_end(rest);
  if (size)
    out[output.size < size ? output.size : size - 1] = 0;
  return (int)output.size;
}

int snprintf(char *out, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int written = vsnprintf(out, size, format, arguments);
  va_end(arguments);
  return written;
}
