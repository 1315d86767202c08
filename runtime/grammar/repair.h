/* Reads what a model means as JSON, although it may not be JSON.
 *
 * Models leave quotes and backslashes unescaped, separate thousands by commas, write Python's
 * quotes and constants, add comments and forget commas. This reader takes any text at all, and
 * gives a tree of the values in it. Scalars stay as they were written, and fit.h converts them once
 * the schema says what is due. */
#ifndef NG_REPAIR_H
#define NG_REPAIR_H

#include "../support/buffer.h"

/* A bare value is any scalar without quotes, such as `12,500`, `None` or `Oslo`. */
enum ng_node_kind { NG_NO_VALUE, NG_BARE_VALUE, NG_QUOTED_VALUE, NG_ARRAY_VALUE, NG_OBJECT_VALUE };

/* Nodes are known by their numbers, and texts by their offsets in the tree's `texts`. For both, 0
 * means none. A text is escaped as JSON has it between quotes, and ends with a NUL. */
struct ng_tree_node {
  uint32_t first, next; /* child and sibling */
  uint32_t key, text;
  uint32_t start, end; /* in what was read: a scalar's text, or the byte that leads to an item */
  float chance;        /* the probability of the weakest token there */
  uint8_t kind;
  bool open;      /* the text ran out within it, and the model had not stopped */
  bool continues; /* it is an open container, and a comma has come after its last child */
  bool unsure;    /* text that could not be read came right after it, and may belong to it */
  /* The rest is for fit.c. */
  bool cut;         /* it is bare text of which only the start is known */
  bool abandoned;   /* it is open since the look-ahead gave up */
  bool supplied;    /* the model did not write its key of its own accord */
  bool on_trial;    /* and the key is optional */
  bool written;     /* as a member of the fitted text */
  bool left_out;    /* of the fitted text, as it must be again once the text after it is settled */
  bool claimed;     /* the model wrote the same scalar again, for a supplied key */
  uint8_t attempts; /* the strictest ng_hole_kind that it has been asked for with */
  uint32_t earlier; /* the node of what the model wrote here before it was asked again */
};

/* Starts as all zero. Its owner frees the buffers. */
struct ng_tree {
  struct ng_buffer nodes, texts;
};

/* Leaves only node 0, which absorbs what is written to nodes that had no memory. */
bool ng_tree_clear(struct ng_tree *tree);

/* The pointer lasts until a node is added. */
static inline struct ng_tree_node *ng_node_at(const struct ng_tree *tree, uint32_t number) {
  return (struct ng_tree_node *)tree->nodes.data + number;
}

static inline const char *ng_tree_text(const struct ng_tree *tree, uint32_t offset) {
  return (const char *)tree->texts.data + offset;
}

static inline uint32_t ng_tree_size(const struct ng_tree *tree) {
  return (uint32_t)(tree->nodes.size / sizeof(struct ng_tree_node));
}

/* These give 0 if memory has run out, which the tree's buffers then show. */
uint32_t ng_add_node(struct ng_tree *tree, enum ng_node_kind kind);
uint32_t ng_add_text(struct ng_tree *tree, const char *text, size_t size);

struct ng_repair {
  const char *text;
  size_t start, size; /* the value starts at `start`, or after white space there */
  size_t strict;      /* up to here the text is known to mean just what JSON says */
  bool ended;         /* no more text will come */
  /* What holds the value. With NG_NO_VALUE it is the whole answer, and prose may lead up to it. */
  enum ng_node_kind within;
  bool lists;         /* a Markdown list in place of the whole answer is read as an array */
  const char *prompt; /* for ng_is_copied_path; may be NULL */
};

/* Adds the value's nodes to the tree, and returns its own. */
uint32_t ng_repair(struct ng_tree *tree, const struct ng_repair *source);

/* Whether a string's text so far is a Windows drive, such as `C:`. A backslash after that starts no
 * escape, although `C:\temp\new` is valid JSON. */
bool ng_is_drive(const char *text, size_t size);

/* Returns whether the content of a string, as the model spelled it, is a path such as `src\test`
 * that was copied from the prompt, so that its `\t` is no tab. The content must have no space, and
 * must be a whole word of the prompt that is not a string of some JSON there. `prompt` may be NULL.
 */
bool ng_is_copied_path(const char *prompt, const char *text, size_t size);

/* Whether the byte can be within a stretch of a path whose backslashes are all of one kind. */
static inline bool ng_continues_path(char byte) {
  return byte > ' ' && byte <= '~';
}

#endif
