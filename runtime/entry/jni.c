/* The native methods of the Java class, which the build names as JAVA_CLASS.
 *
 * Text crosses as arrays of UTF-8 bytes, because JNI's own strings use a modified UTF-8 that
 * encodes emoji differently. The class ends each text with a NUL. It also guarantees that the
 * session is open and that only one thread calls at a time, so nothing here checks that.
 *
 * This file does not include jni.h, so a build needs neither a JDK nor the Android NDK. The JNI
 * specification fixes the index of each function in the environment's table, and the few functions
 * that are used are declared below by those indexes. */
#include "../api/text.h"
#include "../session/session.h"
#include "binding.h"

#define JOIN(class, name) Java_needlegen_##class##_##name
#define METHOD_OF(class, name) JOIN(class, name)
#define METHOD(type, name) __attribute__((visibility("default"))) type METHOD_OF(JAVA_CLASS, name)

typedef void (*const *const *environment)(void);
typedef struct object *object;
typedef union {
  int64_t widest;
  object reference;
} argument;

/* Each macro calls the JNI function of the same name, given its index and its C type. */
#define FUNCTION(java, place, type, ...) ((type(*)(environment, __VA_ARGS__))(*(java))[place])
#define DELETE_LOCAL_REF(java, ...) FUNCTION(java, 23, void, object)(java, __VA_ARGS__)
#define GET_OBJECT_CLASS(java, ...) FUNCTION(java, 31, object, object)(java, __VA_ARGS__)
#define GET_METHOD_ID(java, ...)                                                                   \
  FUNCTION(java, 33, void *, object, const char *, const char *)(java, __VA_ARGS__)
#define CALL_BOOLEAN_METHOD_A(java, ...)                                                           \
  FUNCTION(java, 39, uint8_t, object, void *, const argument *)(java, __VA_ARGS__)
#define CALL_VOID_METHOD_A(java, ...)                                                              \
  FUNCTION(java, 63, void, object, void *, const argument *)(java, __VA_ARGS__)
#define NEW_BYTE_ARRAY(java, ...) FUNCTION(java, 176, object, int32_t)(java, __VA_ARGS__)
#define GET_BYTE_ARRAY_ELEMENTS(java, ...)                                                         \
  FUNCTION(java, 184, char *, object, uint8_t *)(java, __VA_ARGS__)
#define RELEASE_BYTE_ARRAY_ELEMENTS(java, ...)                                                     \
  FUNCTION(java, 192, void, object, char *, int32_t)(java, __VA_ARGS__)
#define GET_DOUBLE_ARRAY_ELEMENTS(java, ...)                                                       \
  FUNCTION(java, 190, double *, object, uint8_t *)(java, __VA_ARGS__)
#define RELEASE_DOUBLE_ARRAY_ELEMENTS(java, ...)                                                   \
  FUNCTION(java, 198, void, object, double *, int32_t)(java, __VA_ARGS__)
#define SET_BYTE_ARRAY_REGION(java, ...)                                                           \
  FUNCTION(java, 208, void, object, int32_t, int32_t, const char *)(java, __VA_ARGS__)
#define EXCEPTION_CHECK(java) ((uint8_t(*)(environment))(*(java))[228])(java)
#define GET_DIRECT_BUFFER_ADDRESS(java, ...) FUNCTION(java, 230, void *, object)(java, __VA_ARGS__)

/* JNI_ABORT: releases an array without copying its elements back. */
enum { RELEASE_UNCHANGED = 2 };

/* The operations of the native method `command`. Session.java.in has the same numbers. */
enum { SET_SYSTEM, SET_TOOLS, THINK, DO_NOT_THINK, RESET, SELF_TEST };

/* The Java object that receives the parts of one call, and its two methods. */
struct receiver {
  environment java;
  object self;
  void *on_part, *is_cancelled;
};

/* If a method is missing, as after an app's shrinker has removed it, `is_cancelled` is NULL and an
 * exception is pending. The functions below then do nothing. */
static struct receiver find_receiver(environment java, object self) {
  object class = GET_OBJECT_CLASS(java, self);
  void *on_part = GET_METHOD_ID(java, class, "onPart", "([B)V");
  return (struct receiver){java, self, on_part,
                           on_part ? GET_METHOD_ID(java, class, "isCancelled", "()Z") : NULL};
}

static void emit(const char *part, size_t size, void *user) {
  const struct receiver *receiver = user;
  environment java = receiver->java;
  object bytes = EXCEPTION_CHECK(java) ? NULL : NEW_BYTE_ARRAY(java, (int32_t)size);
  if (!bytes)
    return;
  SET_BYTE_ARRAY_REGION(java, bytes, 0, (int32_t)size, part);
  CALL_VOID_METHOD_A(java, receiver->self, receiver->on_part, &(argument){.reference = bytes});
  DELETE_LOCAL_REF(java, bytes);
}

/* A pending Java exception, such as one from the user's listener, cancels the answer too. The
 * exception reaches the caller when the native method returns. */
static int is_cancelled(void *user) {
  const struct receiver *receiver = user;
  environment java = receiver->java;
  if (EXCEPTION_CHECK(java))
    return true;
  bool wanted = CALL_BOOLEAN_METHOD_A(java, receiver->self, receiver->is_cancelled, &(argument){0});
  return EXCEPTION_CHECK(java) || wanted;
}

/* A JNI environment may be used only by its own thread, but the action "ask_many" calls back from
 * threads that the JVM does not know. Its parts are therefore queued until it ends, and it is
 * cancelled through an int in a direct ByteBuffer. */
struct queue {
  struct ng_buffer parts; /* for each part, its size as a size_t and then its bytes */
  void *cancel_flag;
};

static void enqueue(const char *part, size_t size, void *user) {
  struct queue *queue = user;
  ng_buffer_append(&queue->parts, &size, sizeof size);
  ng_buffer_append(&queue->parts, part, size);
}

static int is_flag_set(void *queue) {
  return ng_binding_is_set(((struct queue *)queue)->cancel_flag);
}

static int ask_with_queue(ng_session *session, struct ng_binding_request request,
                          void *cancel_flag) {
  struct queue queue = {.cancel_flag = cancel_flag};
  void *receiver = request.user;
  request.emit = enqueue;
  request.is_cancelled = is_flag_set;
  request.user = &queue;
  int status = ng_binding_ask(session, &request);
  const char *parts = queue.parts.data;
  for (size_t at = 0, size; at < queue.parts.size && !queue.parts.failed; at += size) {
    memcpy(&size, parts + at, sizeof size);
    at += sizeof size;
    emit(parts + at, size, receiver);
  }
  free(queue.parts.data);
  return queue.parts.failed ? ng_out_of_memory(session) : status;
}

/* Java receives an error message as one more part, named `error`. */
static void emit_error(struct receiver *receiver, const char *message) {
  char part[256];
  snprintf(part, sizeof part, "error %s", message);
  emit(part, strlen(part), receiver);
}

static int32_t outcome(struct receiver *receiver, const ng_session *session, int status) {
  if (status)
    emit_error(receiver, ng_error(session));
  return status;
}

/* Returns the array's bytes, or NULL for a null array or if an exception is pending. */
static char *pin_bytes(environment java, object bytes) {
  return bytes && !EXCEPTION_CHECK(java) ? GET_BYTE_ARRAY_ELEMENTS(java, bytes, NULL) : NULL;
}

static void unpin_bytes(environment java, object bytes, const char *text) {
  if (text)
    RELEASE_BYTE_ARRAY_ELEMENTS(java, bytes, (char *)text, RELEASE_UNCHANGED);
}

static ng_session *session_at(int64_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Java has no pointers
  return (ng_session *)(uintptr_t)address;
}

METHOD(int64_t, open)(environment java, object class, object self, int32_t threads) {
  (void)class;
  struct receiver receiver = find_receiver(java, self);
  const char *error = NULL;
  ng_session *session = receiver.is_cancelled ? ng_open(threads, &error) : NULL;
  if (error)
    emit_error(&receiver, error);
  return (int64_t)(uintptr_t)session;
}

METHOD(void, free)(environment java, object class, int64_t session) {
  (void)java, (void)class;
  ng_close(session_at(session));
}

static int run_command(ng_session *session, int command, const char *text) {
  switch (command) {
  case SET_SYSTEM:
    return ng_set_system(session, text);
  case SET_TOOLS:
    return ng_set_tools(session, text);
  case THINK:
  case DO_NOT_THINK:
    return ng_set_thinking(session, command == THINK);
  case SELF_TEST:
    return ng_self_test(session);
  default:
    ng_reset(session);
    return NG_OK;
  }
}

METHOD(int32_t, command)
(environment java, object class, object self, int64_t address, int32_t command, object bytes) {
  (void)class;
  struct receiver receiver = find_receiver(java, self);
  ng_session *session = session_at(address);
  const char *text = pin_bytes(java, bytes);
  int status = EXCEPTION_CHECK(java) ? NG_OK : run_command(session, command, text);
  unpin_bytes(java, bytes, text);
  return outcome(&receiver, session, status);
}

/* Performs a request of binding.h. `cancel_flag` is a direct ByteBuffer if the action calls back
 * from other threads, and otherwise null. */
METHOD(int32_t, ask)
(environment java, object class, object self, int64_t address, object fields, object numbers,
 int32_t count, object cancel_flag) {
  (void)class;
  struct receiver receiver = find_receiver(java, self);
  ng_session *session = session_at(address);
  const char *texts = pin_bytes(java, fields);
  double *values = texts ? GET_DOUBLE_ARRAY_ELEMENTS(java, numbers, NULL) : NULL;
  struct ng_binding_request request = {texts, values, (size_t)count, emit, is_cancelled, &receiver};
  int status = NG_OK;
  if (values) {
    status = cancel_flag
                 ? ask_with_queue(session, request, GET_DIRECT_BUFFER_ADDRESS(java, cancel_flag))
                 : ng_binding_ask(session, &request);
    RELEASE_DOUBLE_ARRAY_ELEMENTS(java, numbers, values, RELEASE_UNCHANGED);
  }
  unpin_bytes(java, fields, texts);
  return outcome(&receiver, session, status);
}
