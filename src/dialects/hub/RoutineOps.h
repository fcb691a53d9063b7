// The op classes that RoutineOps.td defines.
#pragma once

#include "dialects/hub/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/hub/RoutineOps.h.inc"
