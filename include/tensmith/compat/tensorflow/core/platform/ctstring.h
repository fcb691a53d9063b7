/* An element of a string tensor, laid out as TensorFlow does on a little-endian processor.
 *
 * Its first field holds four times its size plus its type. Characters that it owns come from malloc, and end in a NUL.
 */
#ifndef TENSMITH_TENSORFLOW_CTSTRING_H
#define TENSMITH_TENSORFLOW_CTSTRING_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_TString_Type {
  /* The characters lie in the string itself, on the heap, at a distance from the string, or in another's memory. */
  TF_TSTR_SMALL = 0,
  TF_TSTR_LARGE = 1,
  TF_TSTR_OFFSET = 2,
  TF_TSTR_VIEW = 3,
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString {
  union {
    struct {
      uint8_t size;
      char str[TF_TString_SmallCapacity + 1];
    } smll;
    struct {
      size_t size, cap;
      char* ptr;
    } large;
    struct {
      uint32_t size, offset, count;
    } offset;
    struct {
      size_t size;
      const char* ptr;
    } view;
  } u;
} TF_TString;

static inline void TF_TString_Init(TF_TString* string) { memset(string, 0, sizeof *string); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString* string) {
  return (TF_TString_Type)(string->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString* string) {
  const TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return string->u.smll.size / 4;
  return (type == TF_TSTR_OFFSET ? string->u.offset.size : string->u.large.size) / 4;
}

/* 0 unless the string owns its characters. */
static inline size_t TF_TString_GetCapacity(const TF_TString* string) {
  const TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? string->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* string) {
  const TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return string->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char*)string + string->u.offset.offset;
  return type == TF_TSTR_LARGE ? string->u.large.ptr : string->u.view.ptr;
}

/* Leaves an empty string. */
static inline void TF_TString_Dealloc(TF_TString* string) {
  if (TF_TString_GetType(string) == TF_TSTR_LARGE) free(string->u.large.ptr);
  TF_TString_Init(string);
}

/* Gives the string `size` characters of its own, which start with those that it had, and room for `room`. */
static inline char* tensmith_tstring_rehouse(TF_TString* string, size_t size, size_t room) {
  const size_t had = TF_TString_GetSize(string);
  TF_TString housed;
  char* characters = housed.u.smll.str;
  TF_TString_Init(&housed);
  housed.u.smll.size = (uint8_t)(size * 4);
  if (room > TF_TString_SmallCapacity) {
    housed.u.large.size = size * 4 + TF_TSTR_LARGE;
    housed.u.large.cap = room | 15;
    housed.u.large.ptr = characters = (char*)malloc(housed.u.large.cap + 1);
    if (!characters) abort();
  }
  if (had != 0) memcpy(characters, TF_TString_GetDataPointer(string), had < size ? had : size);
  characters[size] = 0;
  TF_TString_Dealloc(string);
  *string = housed;
  return (char*)TF_TString_GetDataPointer(string);
}

static inline char* TF_TString_ResizeUninitialized(TF_TString* string, size_t size) {
  if (TF_TString_GetType(string) != TF_TSTR_LARGE || size > string->u.large.cap)
    return tensmith_tstring_rehouse(string, size, size);
  string->u.large.size = size * 4 + TF_TSTR_LARGE;
  string->u.large.ptr[size] = 0;
  return string->u.large.ptr;
}

static inline char* TF_TString_Resize(TF_TString* string, size_t size, char filler) {
  const size_t had = TF_TString_GetSize(string);
  char* characters = TF_TString_ResizeUninitialized(string, size);
  if (size > had) memset(characters + had, filler, size - had);
  return characters;
}

static inline void TF_TString_Reserve(TF_TString* string, size_t room) {
  const size_t size = TF_TString_GetSize(string);
  if (room > TF_TString_GetCapacity(string)) tensmith_tstring_rehouse(string, size, room > size ? room : size);
}

static inline void TF_TString_ReserveAmortized(TF_TString* string, size_t room) {
  const size_t capacity = TF_TString_GetCapacity(string);
  if (room > capacity) TF_TString_Reserve(string, room > 2 * capacity ? room : 2 * capacity);
}

static inline char* TF_TString_GetMutableDataPointer(TF_TString* string) {
  return TF_TString_ResizeUninitialized(string, TF_TString_GetSize(string));
}

static inline void TF_TString_AppendN(TF_TString* string, const char* data, size_t size) {
  const size_t had = TF_TString_GetSize(string);
  if (size == 0) return;
  TF_TString_ReserveAmortized(string, had + size);
  memcpy(TF_TString_ResizeUninitialized(string, had + size) + had, data, size);
}

static inline void TF_TString_Append(TF_TString* string, const TF_TString* other) {
  TF_TString_ReserveAmortized(string, TF_TString_GetSize(string) + TF_TString_GetSize(other));
  TF_TString_AppendN(string, TF_TString_GetDataPointer(other), TF_TString_GetSize(other));
}

static inline void TF_TString_Copy(TF_TString* string, const char* data, size_t size) {
  char* characters = TF_TString_ResizeUninitialized(string, size);
  if (size != 0) memcpy(characters, data, size);
}

/* The characters must outlive the string. */
static inline void TF_TString_AssignView(TF_TString* string, const char* data, size_t size) {
  TF_TString_Dealloc(string);
  string->u.view.size = size * 4 + TF_TSTR_VIEW;
  string->u.view.ptr = data;
}

/* Copies what `other` owns, and shares what it does not. */
static inline void TF_TString_Assign(TF_TString* string, const TF_TString* other) {
  if (string == other) return;
  (TF_TString_GetCapacity(other) != 0 ? TF_TString_Copy : TF_TString_AssignView)(
      string, TF_TString_GetDataPointer(other), TF_TString_GetSize(other));
}

static inline void TF_TString_Move(TF_TString* string, TF_TString* other) {
  if (string == other || TF_TString_GetType(other) != TF_TSTR_LARGE) {
    TF_TString_Assign(string, other);
    return;
  }
  TF_TString_Dealloc(string);
  *string = *other;
  TF_TString_Init(other);
}

#ifdef __cplusplus
}
#endif

#endif
