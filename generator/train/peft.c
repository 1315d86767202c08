/* Writes a LoRA adapter's two files in the format of Hugging Face's PEFT library. */
#include "network.h"

#include "../../runtime/json/json.h"
#include "../fetch/cache_label.h"

#include <string.h>

static size_t add_entry(struct ng_buffer *header, const char *module, const char *factor,
                        size_t rows, size_t columns, size_t offset) {
  size_t end = offset + rows * columns * sizeof(float);
  ng_json_print(header,
                ",\"base_model.model.%s.lora_%s.weight\":{\"dtype\":\"F32\",\"shape\":[%u,%u],"
                "\"data_offsets\":[%u,%u]}",
                module, factor, rows, columns, offset, end);
  return end;
}

/* A safetensors file has the length of its JSON header, that header, and then the tensors. */
void write_factors(const struct network *network, const float *values, const char *path) {
  const struct factors *all = network->factors, *end = all + network->factor_count;
  struct ng_buffer header = {0};
  size_t rank = network->rank, offset = 0;
  append(&header, "{\"__metadata__\":{\"format\":\"pt\"}");
  for (const struct factors *factors = all; factors < end; factors++) {
    offset = add_entry(&header, factors->module, "A", rank, factors->columns, offset);
    offset = add_entry(&header, factors->module, "B", factors->rows, rank, offset);
  }
  append(&header, "}");
  while (header.size % sizeof(uint64_t))
    append(&header, " ");
  uint64_t size = header.size;
  FILE *stream = create_file(path);
  float *row = allocate(rank, sizeof *row);
  write_bytes(stream, path, &size, sizeof size);
  write_bytes(stream, path, finish(&header), size);
  for (const struct factors *factors = all; factors < end; factors++) {
    write_bytes(stream, path, values + factors->a_start, rank * factors->columns * sizeof *values);
    for (size_t i = 0; i < factors->rows; i++) {
      for (size_t r = 0; r < rank; r++)
        row[r] = values[factors->b_start + r * factors->rows + i];
      write_bytes(stream, path, row, rank * sizeof *row);
    }
  }
  close_file(stream, path);
}

const char *adapter_config(const struct network *network, const struct spec *spec) {
  const struct repository *repository = network->plan->model->source->repository;
  struct ng_buffer out = {0};
  ng_json_print(&out, "{\n  \"base_model_name_or_path\": %q,\n",
                repository ? repository->name : absolute_name(spec->weights));
  if (repository && repository->commit)
    ng_json_print(&out, "  \"revision\": %q,\n", repository->commit);
  ng_json_print(&out,
                "  \"peft_type\": \"LORA\",\n  \"task_type\": \"CAUSAL_LM\",\n  \"r\": %u,\n"
                "  \"lora_alpha\": %u,\n  \"lora_dropout\": 0.0,\n  \"bias\": \"none\",\n"
                "  \"inference_mode\": true,\n  \"target_modules\": [",
                network->rank, (size_t)LORA_ALPHA);
  for (size_t i = 0; i < network->factor_count / network->plan->model->layers; i++)
    ng_json_print(&out, i ? ", %q" : "%q", strrchr(network->factors[i].module, '.') + 1);
  append(&out, "]\n}\n");
  return finish(&out);
}
