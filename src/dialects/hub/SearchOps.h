// The op classes that SearchOps.td defines.
#pragma once

#include "dialects/hub/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/hub/SearchOps.h.inc"
