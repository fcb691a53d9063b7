/* Statuses, buffers, tensors and strings. */
#include "client.h"

#include <errno.h>

static void print_payload(const char* key, const char* value, void* capture) {
  printf("%s: %s = %s\n", (const char*)capture, key, value);
}

static void release_buffer(void* data, size_t length) { printf("released %zu bytes\n", length); }

void scene_statuses(void) {
  printf("version %s\n", TF_Version());
  TF_Status* own = TF_NewStatus();
  printf("new: %d '%s'\n", TF_GetCode(own), TF_Message(own));
  TF_SetStatus(own, TF_UNAUTHENTICATED, "who?");
  TF_SetPayload(own, "key", "value");
  printf("set: %d '%s'\n", TF_GetCode(own), TF_Message(own));
  TF_ForEachPayload(own, print_payload, "failed");
  TF_SetStatus(own, TF_OK, "ignored");
  printf("cleared: %d '%s'\n", TF_GetCode(own), TF_Message(own));
  TF_ForEachPayload(own, print_payload, "cleared");
  const int errors[] = {ENOENT, EACCES, EEXIST, EISDIR, ENOSPC, EINVAL, ERANGE, EINTR, ENOSYS, ETIMEDOUT, EIO};
  for (int i = 0; i < COUNT(errors); ++i) {
    TF_SetStatusFromIOError(own, errors[i], "a file");
    printf("errno %d: %d '%s'\n", errors[i], TF_GetCode(own), TF_Message(own));
  }
  TF_DeleteStatus(own);

  TF_Buffer* buffer = TF_NewBufferFromString("abc", 3);
  printf("buffer: %.*s\n", (int)TF_GetBuffer(buffer).length, (const char*)buffer->data);
  TF_DeleteBuffer(buffer);
  buffer = TF_NewBuffer();
  printf("empty: %d %zu\n", buffer->data == NULL, buffer->length);
  *buffer = (TF_Buffer){"lent", 4, release_buffer};
  TF_DeleteBuffer(buffer);

  TF_DeleteStatus(NULL);
  TF_DeleteBuffer(NULL);
  TF_DeleteTensor(NULL);
  TF_DeleteGraph(NULL);
  TF_DeleteSessionOptions(NULL);
  TF_DeleteSession(NULL, status);
  report("deleting NULL");
}

static void release_tensor(void* data, size_t length, void* argument) {
  printf("released %zu bytes of %s\n", length, (const char*)argument);
}

void scene_tensors(void) {
  for (int type = TF_FLOAT; type <= TF_UINT4; ++type) printf("%zu ", TF_DataTypeSize((TF_DataType)type));
  printf("\nalignment %zu\n", TF_TensorDefaultAlignment());

  _Alignas(64) float values[7] = {1, 2, 3, 4, 5, 6, 7};
  for (int offset = 0; offset < 2; ++offset) {
    TF_Tensor* lent = TF_NewTensor(TF_FLOAT, DIMS(2, 3), values + offset, 24, release_tensor, "a lent tensor");
    printf("in place %d, aligned %d, moves %d\n", TF_TensorData(lent) == values + offset, TF_TensorIsAligned(lent),
           TF_TensorMaybeMove(lent) != NULL);
    TF_Tensor* cast = TF_AllocateTensor(TF_BOOL, DIMS(0), 0);
    TF_TensorBitcastFrom(lent, TF_UINT16, cast, DIMS(5), status);
    report("a cast of another size");
    TF_TensorBitcastFrom(lent, TF_UINT16, cast, DIMS(3, 4), status);
    report("a cast");
    printf("shared %d, moves %d\n", TF_TensorData(lent) == TF_TensorData(cast), TF_TensorMaybeMove(lent) != NULL);
    TF_DeleteTensor(lent);
    print_tensor("cast", cast);
    TF_DeleteTensor(cast);
  }
  printf("too short: %d\n", TF_NewTensor(TF_FLOAT, DIMS(2, 4), values, 24, release_tensor, "a short tensor") == NULL);

  TF_Tensor* tensor = floats(DIMS(2, 2), 0, 1);
  TF_SetShape(tensor, DIMS(4, 1, 1));
  print_tensor("reshaped", tensor);
  TF_Buffer* message = read_file("tensor.pb");
  TF_TensorFromProto(message, tensor, status);
  report("from a message");
  print_tensor("decoded", tensor);
  TF_DeleteBuffer(message);
  TF_DeleteTensor(tensor);
}

static void print_string(const char* what, const TF_TString* text) {
  printf("%s: type %d, '%.*s'\n", what, TF_StringGetType(text), (int)TF_StringGetSize(text),
         TF_StringGetDataPointer(text));
}

/* The inline functions are those of the headers, and the others those of the library. */
void scene_strings(void) {
  const char* alphabet = "abcdefghijklmnopqrstuvwxyz";
  TF_TString text, other;
  printf("%zu bytes\n", sizeof text);
  TF_StringInit(&text);
  TF_TString_Init(&other);
  for (size_t size = 21; size < 25; ++size) {
    TF_StringCopy(&text, alphabet, size);
    print_string("copied", &text);
    printf("room %zu\n", TF_StringGetCapacity(&text));
  }
  TF_TString_AppendN(&text, alphabet, 26);
  print_string("appended", &text);
  TF_TString_Move(&other, &text);
  print_string("moved from", &text);
  TF_StringAssignView(&text, alphabet, 3);
  print_string("view", &text);
  TF_TString_GetMutableDataPointer(&text)[0] = 'A';
  TF_TString_Resize(&text, 5, '!');
  TF_TString_Append(&other, &text);
  TF_TString_Assign(&text, &other);
  print_string("assigned", &text);
  TF_StringDealloc(&other);
  TF_TString_Dealloc(&text);
  print_string("freed", &text);
}
