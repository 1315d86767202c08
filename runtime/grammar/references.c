/* Resolves $ref within one schema document, by $id, by $anchor and by JSON Pointer. One walk over
 * the document records each reference and each name together with its base URI. The schema compiler
 * and the validator then look references up in that index. Nothing is ever fetched. */
#include "compiler.h"

/* A schema, with its position among the schemas that enclose it. */
struct scope {
  const struct ng_json *schema;
  const char *base;             /* the URI that its references are relative to */
  const struct scope *resource; /* the schema whose $id gave that URI, or the root */
  const struct scope *outer;
};

/* An entry of the index: a $ref, or a name that an $id or an anchor gives to a schema. */
struct symbol {
  const struct ng_json *keyword;
  const struct scope *scope;
  const char *anchor; /* the anchor's name; "" for an $id, and NULL for a $ref */
};

static bool has_scheme(const char *uri) {
  return uri[strcspn(uri, ":/?#")] == ':';
}

/* Returns the length of a URI's scheme and host. */
static size_t origin_size(const char *uri) {
  size_t size = has_scheme(uri) ? strcspn(uri, ":") + 1 : 0;
  return strncmp(uri + size, "//", 2) == 0 ? size + 2 + strcspn(uri + size + 2, "/") : size;
}

/* Returns the length of the first `size` bytes of a URI without their last path segment. */
static size_t folder_size(const char *uri, size_t origin, size_t size) {
  while (size > origin && uri[size - 1] != '/')
    size--;
  return size;
}

/* Resolves a reference against a base URI as in RFC 3986, and returns it without its fragment. */
static const char *resolve_uri(struct ng_arena *arena, const char *base, const char *reference) {
  struct ng_buffer uri = {0};
  size_t origin = origin_size(base), kept = folder_size(base, origin, strlen(base));
  if (!strcspn(reference, "#"))
    return base;
  if (has_scheme(reference))
    kept = 0;
  else if (strncmp(reference, "//", 2) == 0)
    kept = has_scheme(base) ? strcspn(base, ":") + 1 : 0;
  else if (*reference == '/')
    kept = origin;
  for (; strncmp(reference, "./", 2) == 0 || strncmp(reference, "../", 3) == 0;
       reference = strchr(reference, '/') + 1)
    if (reference[1] == '.' && kept > origin + 1)
      kept = folder_size(base, origin, kept - 1);
  ng_buffer_append(&uri, base, kept);
  if (kept && kept == origin && *reference != '/' && base[origin - 1] != ':')
    ng_buffer_add(&uri, "/");
  ng_buffer_append(&uri, reference, strcspn(reference, "#"));
  const char *text = ng_arena_keep(arena, &uri);
  return text ? text : "";
}

static const char *fragment_of(const char *uri) {
  const char *hash = strchr(uri, '#');
  return hash ? hash + 1 : "";
}

static const struct ng_json *string_of(const struct ng_json *schema, const char *keyword) {
  const struct ng_json *value = ng_json_get(schema, keyword);
  return value && value->type == NG_JSON_STRING ? value : NULL;
}

static void add_symbol(struct ng_compiler *compiler, const struct ng_json *keyword,
                       const struct scope *scope, const char *anchor) {
  ng_buffer_append(&compiler->symbols, &(struct symbol){keyword, scope, anchor},
                   sizeof(struct symbol));
}

/* Indexes a schema and all schemas within it. `draft` is the document's $schema, or "". */
static void index_schema(struct ng_compiler *compiler, const struct ng_json *schema,
                         const struct scope *outer, const char *draft) {
  struct scope *scope = schema->first ? ng_arena_alloc(compiler->arena, 1, sizeof *scope) : NULL;
  if (!scope)
    return;
  const struct ng_json *id = string_of(schema, strstr(draft, "draft-04") ? "id" : "$id");
  const struct ng_json *anchor = string_of(schema, "$anchor");
  if (strstr(draft, "draft-0") && outer && string_of(schema, "$ref"))
    id = NULL; /* up to draft 7, an $id beside a $ref is ignored */
  *scope = (struct scope){schema, outer ? outer->base : "", outer ? outer->resource : scope, outer};
  if (id && strcspn(id->text, "#")) {
    scope->base = resolve_uri(compiler->arena, scope->base, id->text);
    scope->resource = scope;
    add_symbol(compiler, id, scope, "");
  }
  if (id && *fragment_of(id->text)) /* an anchor, up to draft 7 */
    add_symbol(compiler, id, scope, fragment_of(id->text));
  if (anchor || (anchor = string_of(schema, "$dynamicAnchor")))
    add_symbol(compiler, anchor, scope, anchor->text);
  if (string_of(schema, "$ref"))
    add_symbol(compiler, string_of(schema, "$ref"), scope, NULL);
  /* Unknown keywords are indexed too, since a pointer may lead into OpenAPI's `components`. */
  NG_EACH_JSON(member, schema) {
    enum ng_contents contents = ng_contents_of(member);
    if (contents == NG_HOLDS_MAP)
      NG_EACH_JSON(child, member)
        index_schema(compiler, child, scope, draft);
    else if (contents != NG_HOLDS_DATA)
      index_schema(compiler, member, scope, draft);
  }
}

/* Orders the index: first the references, by their offset in the text, and then the names. */
static int compare_symbols(const void *left, const void *right) {
  const struct symbol *a = left, *b = right;
  if (!a->anchor != !b->anchor)
    return a->anchor ? 1 : -1;
  return (a->keyword->offset > b->keyword->offset) - (a->keyword->offset < b->keyword->offset);
}

static size_t symbol_count(const struct ng_compiler *compiler) {
  return compiler->symbols.size / sizeof(struct symbol);
}

void ng_index_references(struct ng_compiler *compiler, const struct ng_json *root) {
  const struct ng_json *draft = string_of(root, "$schema");
  index_schema(compiler, root, NULL, draft ? draft->text : "");
  if (compiler->symbols.failed)
    ng_schema_error(compiler->arena, NULL, "out of memory");
  else if (compiler->symbols.size)
    qsort(compiler->symbols.data, symbol_count(compiler), sizeof(struct symbol), compare_symbols);
}

/* Returns whether the step at the start of a JSON Pointer, with its ~ and % escapes, names this
 * child, which is at `index` in its parent. */
static bool step_names(const char *step, const struct ng_json *child, size_t index) {
  if (!child->key)
    return *step >= '0' && *step <= '9' && strtoul(step, NULL, 10) == index;
  const char *key = child->key;
  for (; *step && *step != '/'; step++) {
    char byte = *step;
    if (byte == '~' && step[1]) {
      byte = *++step == '1' ? '/' : '~';
    } else if (byte == '%' && step[1] && step[2]) {
      byte = (char)strtoul((char[]){step[1], step[2], 0}, NULL, 16);
      step += 2;
    }
    if (!*key || *key++ != byte)
      return false;
  }
  return !*key;
}

static const struct ng_json *follow_pointer(struct ng_arena *arena, const struct ng_json *found,
                                            const char *pointer) {
  for (const char *step = pointer; found && *step++; step += strcspn(step, "/")) {
    size_t index = 0;
    for (found = found->first; found && !step_names(step, found, index); found = found->next)
      index++;
    ng_arena_spend(arena, index + 1);
  }
  return found;
}

/* Returns the schema that has this base URI and anchor, or NULL. The anchor "" finds the schema
 * whose $id is the URI. Schemas that were pasted into one document may have the same name, so the
 * one that shares the innermost enclosing schema with `from` is preferred. */
static const struct scope *find_name(struct ng_compiler *compiler, const struct scope *from,
                                     const char *uri, const char *anchor) {
  const struct symbol *symbols = compiler->symbols.data;
  for (; from; from = from->outer)
    for (size_t i = symbol_count(compiler);
         i-- && symbols[i].anchor && ng_arena_spend(compiler->arena, 8);) {
      if (strcmp(symbols[i].anchor, anchor) != 0 || strcmp(symbols[i].scope->base, uri) != 0)
        continue;
      for (const struct scope *around = symbols[i].scope; around; around = around->outer)
        if (around == from)
          return symbols[i].scope;
    }
  return NULL;
}

static const struct ng_json *resolve(struct ng_compiler *compiler, const struct scope *from,
                                     const char *reference) {
  const char *uri = resolve_uri(compiler->arena, from->base, reference);
  const char *fragment = fragment_of(reference);
  if (*fragment && *fragment != '/') {
    const struct scope *anchored = find_name(compiler, from, uri, fragment);
    return anchored ? anchored->schema : NULL;
  }
  bool local = strcmp(uri, from->base) == 0;
  const struct scope *resource = local ? from->resource : find_name(compiler, from, uri, "");
  const struct ng_json *found =
      resource ? follow_pointer(compiler->arena, resource->schema, fragment) : NULL;
  /* Needle's Python package nests a Pydantic schema, with its $defs, inside a parameter, and does
   * not adjust its references. So a pointer that fails from the root is tried from each enclosing
   * schema, the innermost first. */
  for (; local && !found && from; from = from->outer)
    found = follow_pointer(compiler->arena, from->schema, fragment);
  return found;
}

const struct ng_json *ng_referred(struct ng_compiler *compiler, const struct ng_json *schema) {
  const struct ng_json *reference = ng_keyword(compiler->arena, schema, "$ref", NG_JSON_STRING);
  if (!reference)
    return NULL;
  const struct symbol *symbol = NULL;
  if (compiler->symbols.size)
    symbol = bsearch(&(struct symbol){.keyword = reference}, compiler->symbols.data,
                     symbol_count(compiler), sizeof *symbol, compare_symbols);
  const struct ng_json *target = symbol ? resolve(compiler, symbol->scope, reference->text) : NULL;
  if (!target)
    ng_schema_unsupported(compiler->arena, reference, "$ref %.60s is not in this schema",
                          reference->text);
  return target;
}
