/* The form of a model's chat. */
#ifndef CHAT_H
#define CHAT_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../fetch/source.h"
#include "../../support/json_file.h"

/* From the spec or the checkpoint's template; NULL for none. `settings` is tokenizer_config.json.
 */
const struct ng_chat_format *import_chat(const struct spec *spec, struct source *source,
                                         struct node settings,
                                         const struct ng_tokenizer *tokenizer);

#endif
