// The op classes that RecurrentOps.td defines.
#pragma once

#include "dialects/hub/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/hub/RecurrentOps.h.inc"
