/* JSON repair: a lenient parser for text that a model meant as JSON. The look-ahead of constrained
 * decoding calls it after each token, so the text may also be incomplete.
 *
 * Models leave quotes and backslashes unescaped, separate thousands by commas, write Python's
 * quotes and constants, add comments and forget commas. This parser accepts any text at all, and
 * gives a tree of the values in it. It knows nothing of the schema. Scalars stay as they were
 * written, and the fitter (fit.h) converts them to the types that the schema expects. */
#ifndef NG_REPAIR_H
#define NG_REPAIR_H

#include "../support/buffer.h"

/* A bare value is any scalar without quotes, such as `12,500`, `None` or `Oslo`. */
enum ng_value_kind { NG_NO_VALUE, NG_BARE_VALUE, NG_QUOTED_VALUE, NG_ARRAY_VALUE, NG_OBJECT_VALUE };

/* A value in the tree. Nodes are referred to by their numbers, and texts by their offsets in the
 * tree's `texts`; for both, 0 means none. A text is escaped as within a JSON string, and ends with
 * a NUL. */
struct ng_tree_node {
  uint32_t first, next; /* the first child, and the next sibling */
  uint32_t key, text;   /* a member's key, and a scalar's text */
  /* The span of the source whose tokens decide `probability`. For a scalar it is the scalar's text.
   * For a container in an array it is the one byte by which the model began a further item. */
  uint32_t start, end;
  float probability; /* the lowest probability among the tokens of that span */
  uint8_t kind;      /* an enum ng_value_kind */
  bool open;         /* the text ran out within this value, and the model had not stopped */
  bool continues;    /* this is an open container, and a comma follows its last child */
  /* The extent of this value is doubtful, for example because stray text follows it. The fitter
   * reports it as overruled. */
  bool unsure;
  /* The remaining fields belong to the fitter. `cut` marks a bare value of which only the start is
   * known. */
  bool cut;
  bool abandoned;   /* the value is open because the look-ahead gave up within it */
  bool supplied;    /* the fitter added this member or item, for the model to fill in */
  bool on_trial;    /* a supplied optional member, kept only if it repeats a spare scalar */
  bool written;     /* the current run of the fitter has handled this member */
  bool left_out;    /* dropped; later runs must agree, as the text after it may be settled */
  bool claimed;     /* the model repeated this spare scalar under a supplied key */
  uint8_t attempts; /* the strictest enum ng_hole_kind that this value was filled under, or 0 */
  uint32_t earlier; /* a copy of what the model wrote here before it was asked again */
};

/* Zero-initialise a tree, and then call ng_tree_clear. Its owner frees the two buffers. */
struct ng_tree {
  struct ng_buffer nodes, texts;
};

/* Empties the tree but for node 0 and the empty text. Node 0 is a dummy that may be written to, so
 * that callers need not check whether ng_add_node failed. Returns false if memory has run out. */
bool ng_tree_clear(struct ng_tree *tree);

/* Returns the node with this number. The pointer is valid until another node is added. */
static inline struct ng_tree_node *ng_node_at(const struct ng_tree *tree, uint32_t number) {
  return (struct ng_tree_node *)tree->nodes.data + number;
}

static inline const char *ng_tree_text(const struct ng_tree *tree, uint32_t offset) {
  return (const char *)tree->texts.data + offset;
}

static inline uint32_t ng_tree_size(const struct ng_tree *tree) {
  return (uint32_t)(tree->nodes.size / sizeof(struct ng_tree_node));
}

/* Adds a node that is linked to no other, and returns its number. If memory has run out it returns
 * 0, and `nodes.failed` is set. */
uint32_t ng_add_node(struct ng_tree *tree, enum ng_value_kind kind);

/* Copies a text into the tree, and returns its offset. If memory has run out it returns 0, and
 * `texts.failed` is set. */
uint32_t ng_add_text(struct ng_tree *tree, const char *text, size_t size);

/* The input of ng_repair. */
struct ng_repair {
  const char *text;
  size_t start, size; /* the value starts at `start`, or after white space there */
  size_t strict;      /* before this offset, the text is known to mean exactly what JSON says */
  bool ended;         /* no more text will come */
  /* The kind of container that the value is in. NG_NO_VALUE means that the value is the whole
   * answer, which prose or a Markdown fence may precede. */
  enum ng_value_kind within;
  bool lists;         /* a Markdown list that is the whole answer is read as an array */
  const char *prompt; /* for ng_is_copied_path; may be NULL */
  bool exact_escapes; /* every backslash is known to start an escape, and none is part of a path */
};

/* Parses one value and adds its nodes to the tree. Returns the value's node, or 0 if memory has run
 * out. */
uint32_t ng_repair(struct ng_tree *tree, const struct ng_repair *source);

/* Returns whether a string's text so far is a Windows drive, such as `C:`. Backslashes after a
 * drive are taken literally, although `C:\temp\new` is valid JSON with a tab and a line feed. */
bool ng_is_drive(const char *text, size_t size);

/* Returns whether the content of a string, as the model spelled it, is a path such as `src\test`
 * that was copied from the prompt, so that its `\t` is no tab. The content must have no space, and
 * must be a whole word of the prompt that is not a string of some JSON there. `prompt` may be NULL.
 */
bool ng_is_copied_path(const char *prompt, const char *text, size_t size);

/* Returns whether the byte is printable ASCII other than a space. Within a run of such bytes, the
 * backslashes are taken to be either all literal or all escapes. */
static inline bool ng_continues_path(char byte) {
  return byte > ' ' && byte <= '~';
}

#endif
