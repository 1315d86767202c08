/* The plan stage: its entry points, and then the steps by which they make a plan. */
#ifndef PLANNER_H
#define PLANNER_H

#include "../model/model.h"
#include "plan.h"

/* planner.c has the entry points of the plan stage. Each returns a new plan. */

/* Plans a model for a target. It fails, at the spec's key, if a setting does not suit the model or
 * a limit is passed. */
struct plan *make_plan(const struct spec *spec, const struct model *model, struct choice choice);

/* Returns a plan with the same state and blob, but for this machine's best kernels and with no
 * outputs. Baking uses it, to run the model at build time. */
struct plan *plan_for_host(const struct plan *plan);

/* Lays the plan out again with calibration's weights, and with widths that follow from each
 * matrix's sensitivity. */
struct plan *plan_calibrated(const struct plan *plan, const struct calibrated *calibrated);

/* Returns the plan of the uncalibrated, instrumented library that calibration runs. It takes no
 * setting from the user's spec, so one calibration serves every build of the model. */
struct plan *plan_to_observe(const struct plan *plan, size_t context);

/* Returns the plan of the library that `needlegen train` runs, for examples of up to `context`
 * tokens. Its frozen weights are `float32` if the spec's are, and otherwise `int8`. */
struct plan *plan_to_train(const struct spec *spec, const struct model *model, size_t context,
                           struct choice choice);

/* integers.c decides whether a GGUF file's own integers can be packed as they are, with no second
 * rounding. */

/* Returns DTYPE_INT2 or DTYPE_INT4 if most of the layers' weights are such integers of 2 bits or of
 * 3 or 4, DTYPE_INT8 if most are such integers of any width, and otherwise DTYPE_FLOAT32. */
enum dtype stored_dtype(const struct model *model);

/* Returns the `group_size` of a plan that keeps integers. */
size_t kept_group_size(const struct plan *plan);

/* Returns the `fold` of the plan's kernels that have this many columns. */
const struct fold *kept_fold(const struct plan *plan, size_t columns);

/* Whether one of the plan's kernels with this `fold` can take the tensor's own integers. */
bool can_keep(const struct plan *plan, const struct fold *fold, const struct tensor *tensor);

/* Returns the format in which it does. */
struct weight_format kept_format(const struct plan *plan, const struct tensor *tensor);

/* formats.c chooses how each matrix's weights are stored. */

/* Returns the name of the piece that serves as the LM head. */
const char *head_name(const struct plan *plan);

/* Whether the piece of this name is an LM head that is to be centred: see struct centre. */
bool is_large_head(const struct plan *plan, const char *name);

/* Whether a piece has one of the names, which stand between spaces. */
bool is_named(const struct piece *piece, const char *names);

/* Returns the format of one of the tensors of a matrix. */
struct weight_format choose_format(const struct plan *plan, const struct piece *matrix,
                                   const struct tensor *tensor);

/* Returns what it would be if needlegen rounded the matrix to this many bits. */
struct weight_format rounded_format(const struct plan *plan, const struct piece *matrix,
                                    size_t bits);

/* Returns the end of a kernel's name, which tells its format from every other in one plan. */
const char *format_suffix(const struct plan *plan, struct weight_format weights);

/* Returns the bytes of a row of integers that has this many columns, with its scales. */
size_t integer_row_bytes(const struct plan *plan, struct weight_format weights, size_t columns);

/* cache_range.c estimates from the weights alone how many bits a language model's KV cache needs.
 */

/* Returns an upper bound on the magnitude of any key or value of layer `index`, whatever the
 * input. */
double bound_cache(const struct model *model, size_t index);

/* Whether rounding this layer's keys and values to 8 bits is expected to change its output little.
 * It is an estimate from typical magnitudes, and not a bound. */
bool tolerates_8_bits(const struct model *model, size_t index);

/* widths.c mixes precisions for calibrated `int4`: the most sensitive matrices get more bits. */

/* Returns the bits, 4, 5, 6 or 8, of each matrix that has per-channel scales. The plan must be laid
 * out. If `calibrated` is NULL every weight counts as equally sensitive, which gives about the
 * right total size. */
const size_t *choose_widths(const struct plan *plan, const struct calibrated *calibrated);

/* layout.c lays out the weights blob as named pieces, and finds them again. */

/* Places every tensor and table in the blob, and creates the matrix kernels that they need. */
void lay_out_weights(struct plan *plan);

/* Returns the piece with this name, such as "O_PROJ", or NULL. */
const struct piece *find_piece(const struct pieces *pieces, const char *name);

/* Returns the LM head, which is the embedding if the two are tied; NULL for a lone attention
 * layer and for an embedding model. */
const struct piece *find_head(const struct plan *plan);

/* footprint.c measures the memory that a session needs: the sequence's state, and the buffers of a
 * batch. */

/* Returns where a set of RoPE's cosines and sines starts in a token's row of them, in floats. For
 * `rope_count` it returns the length of the row. */
size_t rope_offset(const struct model *model, size_t rope);

/* Returns how many recent positions a layer attends to, which is the shorter of its sliding window
 * and Needle's `kv_window`; 0 for all positions. It is also 0 without a causal mask, where all of a
 * text's keys are stored before the first query. */
size_t reach_of(const struct model *model, size_t layer);

/* Returns the length of work->pairs, which only kernels that multiply two tokens at once use. */
size_t count_operand_pairs(const struct plan *plan);

/* Return the operands and the floats that an embedding model's projections read and write. */
size_t dense_operands(const struct plan *plan);
size_t pooled_floats(const struct plan *plan);

/* Returns the bytes of KV cache for one position of one KV head. */
size_t position_bytes(const struct plan *plan, const struct attention *heads);

/* Returns the blocks in a layer's ring buffer, or 0 if its KV cache keeps every position. */
size_t ring_blocks(const struct plan *plan, size_t layer);

/* Returns all the blocks of one KV head of a layer: its ring buffer and attention sink, or the
 * whole context. */
size_t cache_blocks(const struct plan *plan, size_t layer);

/* Returns the size of a layer's own KV cache, or 0 if it has none. */
size_t kv_cache_bytes(const struct plan *plan, size_t layer);

/* Returns the size of those KV caches of the layers before `end` that other layers read too. */
size_t lent_bytes(const struct plan *plan, size_t end);

/* Returns the size of a `struct delta_chunk`, or 0 for a model without DeltaNet. */
size_t delta_chunk_bytes(const struct model *model);

/* Returns the rows in a convolution layer's ring buffer. */
size_t recent_rows(const struct plan *plan);

/* Returns how many of a token's projected values Needle 3's q, k and v convolution covers, with
 * padding; otherwise 0. */
size_t convolved_columns(const struct plan *plan);

/* These fill in the plan, in this order, once its weights are laid out. */
void measure_state(struct plan *plan);
void choose_buffers(struct plan *plan);
void measure_memory(struct plan *plan, size_t threads);

/* limits.c checks a plan against needlegen's own limits, its target's, and those that the spec
 * sets. */

/* Fails if the plan passes any limit. */
void check_limits(const struct plan *plan, const struct spec *spec);

/* Whether attention would stay within the limits on unrolled code, with `keys` as every layer's
 * tile of keys. */
bool fits_unrolled(const struct plan *plan, size_t keys);

/* Fails if a product of this many bytes passes the spec's `flash_limit`. */
void check_flash(const struct plan *plan, const struct spec *spec, size_t bytes);

/* Fails if a WebAssembly module of this many bytes is too large for engines to load. */
void check_module(const struct plan *plan, const struct spec *spec, size_t bytes);

/* codebook.c converts Needle's float codebooks to the integer levels that the matrix kernels
 * multiply. */

/* Returns the zero point of the levels. The 4-bit kernel's are `wide`, and the 2-bit kernel's are
 * not. */
static inline int codebook_centre(bool wide) {
  return wide ? 64 : 16;
}

/* Returns the table that matrices.c.in calls CODEBOOKS, and sets `bytes` to its size. */
const void *fit_codebooks(const struct codes *codes, size_t *bytes);

/* Returns the index in that table of the codebook for a tensor, when this kernel reads it. */
uint8_t codebook_number(const struct tensor *tensor, const struct kernel *kernel);

/* figures.c gives a plan's sizes and settings, as `needlegen inspect` and a program's --info report
 * them. */

/* Returns the figures as one line of JSON. Where layers differ, the head counts, head size and tile
 * of keys are those of layer 0. */
const char *plan_json(const struct plan *plan);

/* Returns the bytes of KV cache for one position, over all layers. With `ungrouped`, it counts them
 * as if each query head had its own KV head. */
size_t cached_bytes(const struct plan *plan, bool ungrouped);
double bits_per_weight(const struct plan *plan);

/* Returns the names of the plan's instruction sets, separated by spaces. */
const char *kernel_names(const struct plan *plan);

/* costs.c counts the work that each stage of a forward pass does for one token, which --profile
 * reports beside its time. */

/* Becomes an `ng_cost` of the runtime. `key` names the stage's PART_ constant in the templates. For
 * attention the counts are for one position, and `reach` is the most positions that a token
 * sees. */
struct cost {
  const char *name, *key;
  size_t bytes, multiply_adds, reach;
};

/* Returns the cost of every stage, and sets `count` to their number. */
struct cost *count_costs(const struct plan *plan, size_t *count);

#endif
