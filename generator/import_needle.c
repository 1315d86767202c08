/* Needle: the geometry in an archive's header or in a spec, and the order of an archive's tensors.
 */
#include "import.h"

#include "../runtime/hash.h"
#include "cact.h"

#include <math.h>
#include <string.h>

enum { MIN_WIDTH = 16, MAX_SITES = 4, ENGRAM_ROW = 128 };

static size_t read_size(struct cact *cact, struct stated *stated, enum key key) {
  const struct key_rule *rule = &key_rules[key];
  return stated->sizes[key] = read_field(cact, rule->name, rule->least, rule->most);
}

static void read_engram(struct cact *cact, struct stated *stated, struct engram *engram) {
  read_size(cact, stated, KEY_ENGRAM_SLOTS);
  engram->width = read_field(cact, "engram_sub_dim", 1, 16384);
  engram->tables = read_field(cact, "num_engram_tables", 1, 16384 / engram->width);
  engram->taps = read_field(cact, "engram_conv_taps", 2, 8);
  engram->dilation = read_field(cact, "engram_conv_dilation", 1, 8);
  engram->order_count = read_field(cact, "num_engram_orders", 1, MAX_ORDERS);
  for (size_t i = 0; i < MAX_ORDERS; i++)
    engram->orders[i] = read_field(cact, "engram_orders", i < engram->order_count, 4);
  if (engram->tables % engram->order_count)
    fail("%s: the header's engram tables are no multiple of its orders", cact->file->path);
  engram->seed_stride = engram->tables / engram->order_count;
}

/* Returns how many layers have an engram, and puts them in `sites` in the archive's order. */
static size_t read_header(struct cact *cact, struct stated *stated, struct model *model,
                          size_t *sites) {
  stated->where = cact->file->path;
  stated->sizes[KEY_KV_WINDOW] = read_field(cact, "kv_window", 0, key_rules[KEY_KV_WINDOW].most);
  size_t kv_bits = read_field(cact, "kv_bits", 1, 32);
  if (kv_bits != 8 && kv_bits != 16 && kv_bits != 32)
    fail("%s: the model was trained for a cache of kv_bits %zu; supported are 8, 16 and 32",
         stated->where, kv_bits);
  model->kv_bits = kv_bits;
  static const enum key keys[] = {KEY_VOCAB_SIZE, KEY_D_MODEL,  KEY_NUM_HEADS,  KEY_NUM_KV_HEADS,
                                  KEY_NUM_LAYERS, KEY_HEAD_DIM, KEY_MAX_SEQ_LEN};
  for (size_t i = 0; i < COUNT(keys); i++)
    read_size(cact, stated, keys[i]);
  model->transform =
      read_field(cact, "hada_n", stated->sizes[KEY_D_MODEL], 2 * stated->sizes[KEY_D_MODEL] - 1);
  if (model->transform & (model->transform - 1))
    fail("%s: the header's hada_n is no power of two", stated->where);
  read_size(cact, stated, KEY_MHC_LANES);
  read_engram(cact, stated, &model->engram);
  size_t count = read_field(cact, "num_engram_sites", 0, MAX_SITES);
  for (size_t i = 0; i < MAX_SITES; i++) {
    sites[i] = read_field(cact, "engram_sites", 0, smaller(stated->sizes[KEY_NUM_LAYERS], 64) - 1);
    if (i < count && has_engram(model, sites[i]))
      fail("%s: the header gives layer %zu two engrams", stated->where, sites[i]);
    model->engram.layers |= (uint64_t)(i < count) << sites[i];
  }
  stated->rope_theta = bits_float((uint32_t)read_field(cact, "rope_theta", 0, UINT32_MAX));
  if (!(stated->rope_theta >= 1 && stated->rope_theta <= 1e12))
    fail("%s: the header's rope_theta is %g", stated->where, stated->rope_theta);
  return count;
}

/* Upstream's kv_budget_window: what fits 11.5 MiB with a scale for every 32 values. */
static size_t budget_window(const struct model *model, size_t trained) {
  size_t kv_dim = model->kv_heads * model->head_dim,
         sites = (size_t)__builtin_popcountll(model->engram.layers);
  size_t bytes = model->layers * 2 * (kv_dim + kv_dim / 32 * 4) +
                 sites * (model->width + model->width / 32 * 4);
  return larger(160, smaller((23 << 19) / bytes / 32 * 32, trained));
}

/* Upstream's defaults, for what a header would say. */
static void choose_geometry(struct model *model, const struct spec *spec) {
  size_t heads = larger(1, model->width / 2 / ENGRAM_ROW);
  model->engram = (struct engram){
      .layers = spec_number(spec, KEY_ENGRAM_LAYERS,
                            (1 << 2 | 1 << 15) & ((1 << smaller(model->layers, 16)) - 1)),
      .tables = 2 * heads,
      .width = model->width / (2 * heads),
      .orders = {2, 3},
      .order_count = 2,
      .seed_stride = heads,
      .taps = 4,
      .dilation = 3};
  if (model->layers < 64 && model->engram.layers >> model->layers)
    fail_on_key(spec, KEY_ENGRAM_LAYERS, "engram_layers must be under num_layers");
  for (model->transform = 1; model->transform < model->width;)
    model->transform *= 2;
  model->kv_bits = 8;
  model->codes = standard_codes();
}

static void take(struct cact *cact, struct model *model, enum role role, size_t layer) {
  struct tensor *tensor = describe_tensor(model, role, layer);
  take_record(cact, tensor, 1);
  (role < ROLE_FIRST_OF_LAYER ? &model->own : &model->layer[layer])->of[role] = tensor;
}

/* A manifest of the heads' codes, which are those of enum ng_head; then three tensors for each. */
static void take_heads(struct cact *cact, struct model *model) {
  struct cact_record record = peek_record(cact, "heads.manifest");
  if (record.type != RECORD_HALF || record.rank != 1 || record.shape[0] < 1 || record.shape[0] > 2)
    return;
  struct tensor manifest = {"heads.manifest", 1, record.shape[0], .use = USE_VALUES};
  float codes[2];
  take_record(cact, &manifest, 1);
  read_row(&manifest, 0, codes);
  for (size_t i = 0; i < manifest.columns; i++) {
    if ((codes[i] != NG_HEAD_EMBEDDING && codes[i] != NG_HEAD_CONFIDENCE) ||
        (i && codes[i] <= codes[0]))
      fail("%s: tensor heads.manifest: the head %g is unknown or out of order", cact->file->path,
           (double)codes[i]);
    struct head *head = &model->head[(size_t)codes[i]];
    bool embedding = codes[i] == NG_HEAD_EMBEDDING;
    enum role role = embedding ? ROLE_EMBEDDING_PROBES : ROLE_CONFIDENCE_PROBES;
    head->probes = larger(1, smaller(peek_record(cact, "probes").shape[0], 64));
    take(cact, model, role, 0);
    head->outputs = embedding ? larger(1, smaller(peek_record(cact, "proj").shape[0], 4096)) : 1;
    take(cact, model, role + 1, 0);
    take(cact, model, role + 2, 0);
  }
}

static void take_tensors(struct cact *cact, struct model *model, const size_t *sites,
                         size_t site_count) {
  static const enum role of_layer[] = {
      ROLE_ATTENTION_NORM, ROLE_Q,    ROLE_K,   ROLE_V,         ROLE_Q_NORM,
      ROLE_K_NORM,         ROLE_GATE, ROLE_OUT, ROLE_POST_NORM, ROLE_ATTENTION_SHARE,
      ROLE_MLP_NORM,       ROLE_D1,   ROLE_D2,  ROLE_D3};
  model->layer = allocate(model->layers, sizeof *model->layer);
  take(cact, model, ROLE_EMBEDDING, 0);
  for (size_t layer = 0; layer < model->layers; layer++)
    for (size_t i = 0; i < COUNT(of_layer); i++)
      take(cact, model, of_layer[i], layer);
  for (enum role role = ROLE_LANE_SCALE; role < ROLE_ENGRAM_ROWS; role++) {
    struct tensor *all = describe_tensor(model, role, 0); /* one record has every layer's */
    take_record(cact, all, model->layers);
    for (size_t layer = 0; layer < model->layers; layer++)
      model->layer[layer].of[role] = nth_copy(all, layer);
  }
  for (size_t i = 0; i < site_count; i++)
    for (enum role role = ROLE_ENGRAM_ROWS; role <= ROLE_ENGRAM_FILTER; role++)
      take(cact, model, role, sites[i]);
  take(cact, model, ROLE_FINAL_NORM, 0);
  if (cact->next < cact->count)
    take_heads(cact, model);
  if (cact->next < cact->count && peek_record(cact, "").type == RECORD_RAW) {
    size_t size = 0;
    const uint8_t *bytes = take_bytes(cact, "tokenizer", &size);
    model->tokenizer = import_pieces(format("%s: tensor tokenizer", cact->file->path), bytes, size,
                                     model->vocabulary);
  }
  if (cact->next < cact->count)
    fail("%s: tensor %zu: it and %zu more are left over, so this is not a plain Needle model; "
         "the speech model is not supported",
         cact->file->path, cact->next, cact->count - cact->next - 1);
}

/* An answer ends at EOS or at the end of its turn. */
static void find_markers(struct model *model) {
  const struct ng_tokenizer *tokenizer = model->tokenizer;
  if (tokenizer->eos >= 0)
    PUSH(model->stops, model->stop_count) = tokenizer->eos;
  if (ng_find_added(tokenizer, "<|im_end|>") >= 0)
    PUSH(model->stops, model->stop_count) = ng_find_added(tokenizer, "<|im_end|>");
  model->sink_end = ng_find_added(tokenizer, "</tools>");
}

void import_needle(struct model *model, const struct spec *spec, struct file *file) {
  struct stated stated = {0};
  struct cact cact = {0};
  size_t sites[MAX_SITES], site_count = 0;
  model->architecture = ARCHITECTURE_NEEDLE2;
  model->generation = 2;
  model->tied = true;
  if (file) {
    cact = open_cact(file);
    check_sha256(spec, file);
    model->archive_hash = ng_hash(0, file->data, file->size);
    site_count = read_header(&cact, &stated, model, sites);
    model->codes = cact.codes;
    if (spec_number(spec, KEY_ENGRAM_LAYERS, model->engram.layers) != model->engram.layers)
      fail_on_key(spec, KEY_ENGRAM_LAYERS, "engram_layers are not those of %s", file->path);
  }
  settle_shape(model, spec, &stated);
  if (model->width < MIN_WIDTH)
    fail_on_key(spec, KEY_D_MODEL, "Needle's d_model must be at least %d", MIN_WIDTH);
  if (!file)
    choose_geometry(model, spec);
  model->streams = settle(spec, &stated, KEY_MHC_LANES, 4);
  model->engram.slots = settle(spec, &stated, KEY_ENGRAM_SLOTS, 8192);
  model->window =
      settle(spec, &stated, KEY_KV_WINDOW,
             budget_window(model, file ? stated.sizes[KEY_MAX_SEQ_LEN] : model->context));
  model->max_prefix = spec_number(spec, KEY_MAX_PREFIX, model->context);
  if (model->max_prefix > model->context)
    fail_on_key(spec, KEY_MAX_PREFIX, "max_prefix is past max_seq_len, %zu", model->context);
  model->embedding_scale = sqrtf((float)model->width);
  if (file)
    take_tensors(&cact, model, sites, site_count);
  else
    model->tokenizer = byte_tokenizer(model->vocabulary);
  if (model->tokenizer)
    find_markers(model);
}
