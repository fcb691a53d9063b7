// Recurrent layers over whole sequences.

include "dialects/hub/Base.td"
