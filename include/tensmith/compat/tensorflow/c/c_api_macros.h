/* What the headers of libtensmith_tf share. */
#ifndef TENSMITH_TENSORFLOW_C_API_MACROS_H
#define TENSMITH_TENSORFLOW_C_API_MACROS_H

#ifdef __GNUC__
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#else
#define TF_CAPI_EXPORT
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

#endif
