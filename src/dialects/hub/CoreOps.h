// The op classes that CoreOps.td defines.
#pragma once

#include "dialects/hub/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/hub/CoreOps.h.inc"
