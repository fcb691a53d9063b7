// The tensmith program. All of it is in libtensmith, so that a package holds one copy of the compiler.
#include <tensmith/tensmith.h>

int main(int argc, char** argv) { return tensmith_main(argc, argv); }
