/* What a schema, or a tool's, did to an answer. */
#ifndef NG_API_SCHEMA_H
#define NG_API_SCHEMA_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct ng_session;

/* The values of the last answer that are not what the model wanted to write, since the schema did
 * not allow that: a JSON list of paths, such as ["age","stops[0].time"], and mostly "[]". A call's
 * start with its tool's name, and "$" is the whole answer. The session owns the text. */
const char *ng_overruled(const struct ng_session *session);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
